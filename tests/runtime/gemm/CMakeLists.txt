file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(gemm_tests ${sources})
target_link_libraries(gemm_tests PRIVATE starmeans_test_main starmeans_io starmeans_test_files)
target_include_directories(gemm_tests SYSTEM PRIVATE ${BLAS_INCLUDE_DIRS})
# These files only state cases; optimising them would take longer than running them.
file(GLOB cases *_test.cpp)
set_source_files_properties(${cases} PROPERTIES COMPILE_OPTIONS -O0)

add_library_test(gemm PROGRAM gemm_tests SUITES *)
foreach(ranks 2 3 4)
  add_library_test(gemm_${ranks}_ranks PROGRAM gemm_tests RANKS ${ranks}
                   SUITES Product* MatrixMarket.*)
endforeach()

add_test(NAME gemm_2_hosts
         COMMAND ${PROJECT_SOURCE_DIR}/tests/network/hosts.py --hosts 2 --ranks-per-host 2 --
                 $<TARGET_FILE:gemm_tests> --gtest_filter=ProductOnRanks.IsRightOnEveryGrid*)
set_tests_properties(gemm_2_hosts PROPERTIES LABELS mpi RUN_SERIAL ON TIMEOUT 900
                                             SKIP_RETURN_CODE 77)
