file(GLOB sources CONFIGURE_DEPENDS core/*.cpp collective/*.cpp kmeans/*.cpp gemm/*.cpp
                                    cpd/*.cpp)

add_library(starmeans STATIC ${sources})
target_link_libraries(starmeans
  PUBLIC starmeans_codelets
  PRIVATE PkgConfig::STARPU PkgConfig::HWLOC MPI::MPI_C fmt::fmt)

# The library runs this from bin/; see core/bus.hpp.
add_executable(starmeans-measure-bus core/measure_bus/main.cpp)
target_link_libraries(starmeans-measure-bus PRIVATE PkgConfig::STARPU MPI::MPI_C)
add_dependencies(starmeans starmeans-measure-bus)
