find_package(GTest REQUIRED)
find_package(rapidcheck CONFIG REQUIRED)
pkg_check_modules(GMPXX REQUIRED IMPORTED_TARGET gmpxx)

# The oracle takes most of the suite's time, so every build type optimises it.
add_library(starmeans_reference STATIC reference/exact_sum.cpp reference/kmeans.cpp)
target_compile_options(starmeans_reference PRIVATE -O3 -ffp-contract=off -fno-sanitize=all)
target_link_libraries(starmeans_reference PUBLIC PkgConfig::GMPXX)

# For test programs that share one Runtime, on one rank or several.
add_library(starmeans_test_main OBJECT support/main.cpp)
target_link_libraries(starmeans_test_main PUBLIC starmeans GTest::gtest)

file(GLOB support_sources CONFIGURE_DEPENDS support/*.cpp)
list(FILTER support_sources EXCLUDE REGEX "/main\\.cpp$")
file(GLOB kmeans_sources CONFIGURE_DEPENDS reference/*_test.cpp runtime/kmeans/*.cpp)
file(GLOB unit_sources CONFIGURE_DEPENDS codelets/*.cpp runtime/core/*.cpp)
if(STARMEANS_CUDA)
  file(GLOB cuda_sources CONFIGURE_DEPENDS codelets/*.cu runtime/core/*.cu runtime/kmeans/*.cu)
endif()

add_executable(library_tests ${support_sources} ${kmeans_sources} ${unit_sources} ${cuda_sources})
target_link_libraries(library_tests PRIVATE starmeans_test_main starmeans_reference rapidcheck
                                            ZLIB::ZLIB)
# These files only state cases; optimising them would take longer than running them.
set_source_files_properties(${kmeans_sources} PROPERTIES COMPILE_OPTIONS -O0)
set_source_files_properties(
  support/public_data.cpp
  PROPERTIES COMPILE_DEFINITIONS
             STARMEANS_DEFAULT_TEST_DATA="${PROJECT_SOURCE_DIR}/../shared/data")

# Registers one run of PROGRAM, by default library_tests. The Large* suites run only where LABELS has
# "large".
function(add_library_test name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "RANKS;PROGRAM" "SUITES;LABELS;ENVIRONMENT")
  if(NOT arg_PROGRAM)
    set(arg_PROGRAM library_tests)
  endif()
  list(JOIN arg_SUITES ":" filter)
  if(NOT "large" IN_LIST arg_LABELS)
    string(APPEND filter "-Large*")
  endif()
  set(launcher "")
  if(arg_RANKS)
    set(launcher ${MPIEXEC_EXECUTABLE} ${MPIEXEC_NUMPROC_FLAG} ${arg_RANKS} --oversubscribe)
    list(APPEND arg_LABELS mpi)
    list(APPEND arg_ENVIRONMENT OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1)
  endif()
  list(APPEND arg_LABELS library)
  add_test(NAME ${name} COMMAND ${launcher} $<TARGET_FILE:${arg_PROGRAM}> --gtest_filter=${filter})
  # StarPU's workers spin on every core, so two runs at once would starve each other.
  set_tests_properties(${name} PROPERTIES LABELS "${arg_LABELS}" ENVIRONMENT "${arg_ENVIRONMENT}"
                                          RUN_SERIAL ON TIMEOUT 900)
endfunction()

set(graph_suites Layout.* Weights.* Stopping.* EmptyClusters.* Errors.* Sums.Widen* SeededResult.*)
set(rank_suites ${graph_suites} HardCases.* Cosine.* Seeding.DoesNotDependOnTheLayout/*
                Properties.Fit*)

add_library_test(library SUITES *)
add_library_test(library_large SUITES Large* LABELS large)
add_library_test(library_2_ranks RANKS 2 SUITES *)
add_library_test(library_3_ranks RANKS 3 SUITES ${rank_suites})
add_library_test(library_4_ranks RANKS 4 SUITES ${rank_suites})
foreach(scheduler eager dmda dmdar dmdas)
  add_library_test(library_${scheduler} SUITES ${graph_suites} Gpu.*
                   ENVIRONMENT STARPU_SCHED=${scheduler})
endforeach()
add_library_test(library_without_gpu SUITES ${graph_suites} Shapes.* Adversarial.*
                 ENVIRONMENT STARPU_NCUDA=0)

# Not even root can make a folder under /proc.
add_library_test(library_read_only_home SUITES SeededResult.*
                 ENVIRONMENT XDG_CACHE_HOME=/proc/read-only)

file(GLOB suites CONFIGURE_DEPENDS runtime/*/CMakeLists.txt)
foreach(suite ${suites})
  get_filename_component(folder ${suite} DIRECTORY)
  add_subdirectory(${folder})
endforeach()
add_subdirectory(drivers)
add_subdirectory(fuzz)
