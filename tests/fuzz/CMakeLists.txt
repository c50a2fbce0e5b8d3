# libFuzzer comes with Clang, whatever compiler builds the rest.
find_program(STARMEANS_CLANG clang++-22)
if(STARMEANS_CLANG)
  execute_process(
    COMMAND "${STARMEANS_CLANG}" -fsanitize=fuzzer,address,undefined -x c++ /dev/null -o /dev/null
            -Wl,--unresolved-symbols=ignore-all
    RESULT_VARIABLE lacks_libfuzzer OUTPUT_QUIET ERROR_QUIET)
endif()
if(NOT STARMEANS_CLANG OR lacks_libfuzzer)
  message(STATUS "No clang++-22 with libFuzzer: the fuzz tests are skipped")
  add_test(NAME fuzz COMMAND "${CMAKE_COMMAND}" -E echo "Skipped: no clang++-22 with libFuzzer")
  set_tests_properties(fuzz PROPERTIES SKIP_REGULAR_EXPRESSION Skipped LABELS fuzz)
  return()
endif()

# The parsers and their target are one translation unit, so that the headers are compiled once.
function(add_fuzzer name runs)
  list(TRANSFORM ARGN REPLACE ".+" "-include${PROJECT_SOURCE_DIR}/runtime/io/\\0.cpp"
       OUTPUT_VARIABLE parsers)
  set(object "${CMAKE_CURRENT_BINARY_DIR}/${name}_fuzzer.o")
  set(fuzzer "${CMAKE_CURRENT_BINARY_DIR}/${name}_fuzzer")
  set(sanitizers -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all)
  add_custom_command(
    OUTPUT "${fuzzer}"
    COMMAND ${CMAKE_CXX_COMPILER_LAUNCHER} "${STARMEANS_CLANG}" -std=c++23 -O1 -gline-tables-only
            ${sanitizers} -D_GLIBCXX_ASSERTIONS "-I${PROJECT_SOURCE_DIR}"
            "-I$<JOIN:$<TARGET_PROPERTY:starmeans_io,INCLUDE_DIRECTORIES>,;-I>"
            ${parsers} -MD -MT "${fuzzer}" -MF "${fuzzer}.d"
            -c "${CMAKE_CURRENT_SOURCE_DIR}/${name}_fuzzer.cpp" -o "${object}"
    COMMAND "${STARMEANS_CLANG}" ${sanitizers} "${object}" $<TARGET_LINKER_FILE:fmt::fmt>
            ${ZLIB_LIBRARIES} -o "${fuzzer}"
    DEPENDS ${name}_fuzzer.cpp
    DEPFILE "${fuzzer}.d"
    COMMENT "Building ${name}_fuzzer"
    COMMAND_EXPAND_LISTS VERBATIM)
  add_custom_target(fuzz_${name} ALL DEPENDS "${fuzzer}")

  # Seeds are named one by one: libFuzzer would add its finds to a folder.
  file(GLOB seeds CONFIGURE_DEPENDS seeds/${name}/*)
  list(JOIN seeds "," seeds)
  add_test(NAME fuzz_${name} COMMAND "${fuzzer}" -seed=1 -runs=${runs} -max_len=512 -timeout=20
                                     -verbosity=0 "-seed_inputs=${seeds}")
  set_tests_properties(fuzz_${name} PROPERTIES LABELS fuzz)
endfunction()

add_fuzzer(array 100000 text file paths source npy array_layout array_reader)
add_fuzzer(table 20000 text file records numbers table_layout columns plain_rows table)
