file(GLOB sources CONFIGURE_DEPENDS *.cpp)
file(GLOB cases CONFIGURE_DEPENDS *_test.cpp)
add_executable(collective_tests ${sources})
target_link_libraries(collective_tests PRIVATE starmeans_test_main)
# These files only state cases; optimising them would take longer than running them.
set_source_files_properties(${cases} PROPERTIES COMPILE_OPTIONS -O0)

add_library_test(collective PROGRAM collective_tests SUITES * ENVIRONMENT STARPU_NCPU=1)
foreach(ranks 2 3 5 8)
  add_library_test(collective_${ranks}_ranks PROGRAM collective_tests RANKS ${ranks} SUITES Real*)
endforeach()

add_test(NAME collective_2_hosts
         COMMAND ${PROJECT_SOURCE_DIR}/tests/network/hosts.py --hosts 2 --ranks-per-host 2 --
                 $<TARGET_FILE:collective_tests> --gtest_filter=Link.*)
set_tests_properties(collective_2_hosts PROPERTIES LABELS mpi RUN_SERIAL ON TIMEOUT 900
                                                   SKIP_RETURN_CODE 77)
