# A program of its own, because it replaces operator new.
file(GLOB sources CONFIGURE_DEPENDS *_test.cpp)
set(support ${PROJECT_SOURCE_DIR}/tests/support)
add_executable(fault_tests ${sources} ${support}/inputs.cpp ${support}/problem.cpp)
target_link_libraries(fault_tests PRIVATE starmeans_test_main starmeans_io starmeans_reference)
set_source_files_properties(${sources} PROPERTIES COMPILE_OPTIONS -O0)

add_library_test(faults PROGRAM fault_tests SUITES *)
add_library_test(faults_3_ranks PROGRAM fault_tests RANKS 3 SUITES *)
