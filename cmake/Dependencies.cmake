# Finds the libraries that every build needs. Nothing is downloaded here.

find_package(PkgConfig REQUIRED)
pkg_check_modules(STARPU IMPORTED_TARGET starpumpi-1.4)
if(NOT STARPU_FOUND)
  message(FATAL_ERROR "pkg-config finds no StarPU 1.4 with MPI (starpumpi-1.4). Add its "
                      "lib/pkgconfig folder to PKG_CONFIG_PATH, or let ./dev build make one.")
endif()
pkg_check_modules(HWLOC REQUIRED IMPORTED_TARGET hwloc)

find_package(MPI REQUIRED COMPONENTS C)
# Included from C++, mpi.h would otherwise pull in the retired C++ bindings and their library.
target_compile_definitions(MPI::MPI_C INTERFACE OMPI_SKIP_MPICXX MPICH_SKIP_MPICXX)

find_package(Threads REQUIRED)
find_package(hwy 1.0 CONFIG REQUIRED)
find_package(fmt CONFIG REQUIRED)
find_package(nlohmann_json CONFIG REQUIRED)
find_package(Boost CONFIG REQUIRED COMPONENTS program_options)
find_package(ZLIB REQUIRED)
find_path(XXHASH_INCLUDE_DIR xxhash.h REQUIRED)
include_directories(SYSTEM ${XXHASH_INCLUDE_DIR})
# For their headers: codelets/blas.cpp loads the libraries when an operation needs them.
pkg_check_modules(BLAS REQUIRED openblas lapacke)
