# None of these starts StarPU.
file(GLOB sources CONFIGURE_DEPENDS *_test.cpp)
add_executable(launch_tests ${sources})
target_link_libraries(launch_tests PRIVATE starmeans starmeans_test_files PkgConfig::HWLOC)
add_test(NAME launch COMMAND launch_tests)

# Two memory nodes, between which StarPU must move the data as it does between GPUs.
add_library_test(library_numa SUITES Tasks.* Layout.* Weights.* EmptyClusters.* SeededResult.*
                 ENVIRONMENT STARPU_USE_NUMA=1 "HWLOC_SYNTHETIC=pack:2 numa:1 core:1 pu:1"
                             STARPU_NCUDA=0 XDG_CACHE_HOME=${CMAKE_CURRENT_BINARY_DIR})
