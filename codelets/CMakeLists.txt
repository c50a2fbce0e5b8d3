file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
if(STARMEANS_CUDA)
  file(GLOB_RECURSE kernels CONFIGURE_DEPENDS *.cu)
endif()

add_library(starmeans_codelets STATIC ${sources} ${kernels})
target_link_libraries(starmeans_codelets PRIVATE hwy::hwy ${CMAKE_DL_LIBS})
target_include_directories(starmeans_codelets SYSTEM PRIVATE ${BLAS_INCLUDE_DIRS})
# Neither changes a result; both let the compiler vectorise square roots and selections.
target_compile_options(starmeans_codelets PRIVATE
  "$<$<COMPILE_LANGUAGE:CXX>:-fno-math-errno;-fno-trapping-math>")
if(STARMEANS_CUDA)
  target_link_libraries(starmeans_codelets PUBLIC CUDA::cudart)
  string(REGEX MATCH "90a" hopper "${CMAKE_CUDA_ARCHITECTURES}")
  target_compile_definitions(starmeans_codelets PRIVATE STARMEANS_HOPPER=$<BOOL:${hopper}>)
endif()
# The screen's inner loop is as fast as a core decodes it, and so depends on where it begins.
set_source_files_properties(kmeans/assign.cpp PROPERTIES COMPILE_OPTIONS -falign-loops=64)
