# Python loads this with ctypes, so that starmeans and its peers get one array in one process.
add_library(starmeans_bench MODULE library.cpp)
target_link_libraries(starmeans_bench PRIVATE starmeans)
target_link_options(starmeans_bench PRIVATE LINKER:--no-undefined LINKER:--exclude-libs,ALL)
if(STARMEANS_CUDA)
  target_link_libraries(starmeans_bench PRIVATE CUDA::cudart)
endif()

add_executable(library_fit library_fit.cpp)
target_link_libraries(library_fit PRIVATE starmeans_shared)

add_subdirectory(gemm)
