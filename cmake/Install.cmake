# The shared library, the installed tree and its packages. See docs/library.md.

option(STARMEANS_INSTALL_LIBRARIES "Install private copies of StarPU and the small libraries" ON)

# The programs and tests link the static libraries, of which this exports only our own names.
add_library(starmeans_shared SHARED cmake/shared_library.cpp)
set(exports "${PROJECT_BINARY_DIR}/exports.map")
file(CONFIGURE OUTPUT "${exports}" CONTENT "{ global: _ZN9starmeans*; _ZNK9starmeans*; local: *; };")
target_link_libraries(starmeans_shared PRIVATE starmeans_io)
target_link_options(starmeans_shared PRIVATE LINKER:--no-undefined
                                             "LINKER:--version-script=${exports}")
target_compile_features(starmeans_shared INTERFACE cxx_std_20)
set_target_properties(starmeans_shared PROPERTIES
  OUTPUT_NAME starmeans EXPORT_NAME starmeans INTERFACE_LINK_LIBRARIES ""
  LINK_LIBRARY_OVERRIDE "WHOLE_ARCHIVE,starmeans_io,starmeans,starmeans_codelets")
# A wheel cannot hold the links that a version needs.
if(NOT SKBUILD)
  set_target_properties(starmeans_shared PROPERTIES
    VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})
endif()

# The machine that runs it has its own MPI and CUDA.
list(TRANSFORM MPI_C_LIBRARIES REPLACE "/[^/]*$" "" OUTPUT_VARIABLE system_folders)
if(STARMEANS_CUDA)
  list(APPEND system_folders "${CUDAToolkit_LIBRARY_DIR}" /usr/local/cuda/lib64)
endif()
set(programs starmeans_cli starmeans-measure-bus)
set_target_properties(starmeans_shared ${programs} PROPERTIES
                      INSTALL_RPATH "$ORIGIN/../lib/starmeans;${system_folders}")

# The library finds bin/ and share/ beside its own folder, so these names are fixed.
install(TARGETS starmeans-measure-bus DESTINATION bin)
install(TARGETS starmeans_shared EXPORT starmeans DESTINATION lib INCLUDES DESTINATION include)
install(CODE "set(source [[${PROJECT_SOURCE_DIR}]])
              set(staging [[${PROJECT_BINARY_DIR}/install-staging]])")
install(SCRIPT cmake/InstallHeaders.cmake)

if(STARMEANS_INSTALL_LIBRARIES)
  install(CODE "set(program [[$<TARGET_FILE:starmeans_cli>]])
                set(system_folders [[${system_folders}]])")
  install(SCRIPT cmake/InstallLibraries.cmake)
else()
  set_target_properties(starmeans_shared ${programs} PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
endif()

include(CMakePackageConfigHelpers)
write_basic_package_version_file(starmeans-config-version.cmake COMPATIBILITY SameMinorVersion)
install(EXPORT starmeans NAMESPACE starmeans:: FILE starmeans-config.cmake
        DESTINATION lib/cmake/starmeans)
install(FILES "${PROJECT_BINARY_DIR}/starmeans-config-version.cmake"
        DESTINATION lib/cmake/starmeans)

set(CPACK_GENERATOR TGZ)
set(CPACK_SYSTEM_NAME linux-${CMAKE_SYSTEM_PROCESSOR})
set(CPACK_STRIP_FILES ON)
include(CPack)
