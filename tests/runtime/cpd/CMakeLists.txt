add_library(starmeans_cpd_reference STATIC ../../reference/cpd.cpp)
target_compile_options(starmeans_cpd_reference PRIVATE -O2 -fno-sanitize=all)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(cpd_tests ${sources})
target_link_libraries(cpd_tests PRIVATE starmeans_test_main starmeans_io starmeans_test_files
                                        starmeans_cpd_reference hwy::hwy)
set_source_files_properties(
  known_fits_test.cpp
  PROPERTIES COMPILE_DEFINITIONS
             STARMEANS_DEFAULT_TEST_DATA="${PROJECT_SOURCE_DIR}/../shared/data")

add_library_test(cpd PROGRAM cpd_tests SUITES *)
add_library_test(cpd_3_ranks PROGRAM cpd_tests RANKS 3 SUITES Spread* Refusals.* KnownFits.*)
add_library_test(cpd_6_ranks PROGRAM cpd_tests RANKS 6 SUITES SpreadRows.*)
add_library_test(cpd_8_ranks PROGRAM cpd_tests RANKS 8 SUITES SpreadRows.*)
add_test(NAME cpd_3_hosts
         COMMAND ${PROJECT_SOURCE_DIR}/tests/network/hosts.py --hosts 3 --delay-ms 1 --
                 $<TARGET_FILE:cpd_tests> --gtest_filter=SpreadFragments.*)
set_tests_properties(cpd_3_hosts PROPERTIES LABELS mpi RUN_SERIAL ON TIMEOUT 900
                                            SKIP_RETURN_CODE 77)
# Large*, every exchange in every storage, is for running by hand on each number of ranks.
