file(GLOB sources CONFIGURE_DEPENDS core/*.cpp collective/*.cpp kmeans/*.cpp gemm/*.cpp
                                    cpd/*.cpp)

add_library(starmeans STATIC ${sources})
target_link_libraries(starmeans
  PUBLIC starmeans_codelets
  PRIVATE PkgConfig::STARPU PkgConfig::HWLOC MPI::MPI_C fmt::fmt)
