# The package's folder is an installation prefix, with the module at its top.

find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
find_package(nanobind CONFIG REQUIRED HINTS "${Python_SITELIB}/nanobind/cmake")

file(GLOB sources CONFIGURE_DEPENDS bindings/*.cpp)
nanobind_add_module(_core NB_SUPPRESS_WARNINGS ${sources})
target_link_libraries(_core PRIVATE starmeans_shared)
set_target_properties(_core PROPERTIES INSTALL_RPATH "$ORIGIN/lib"
                                       LIBRARY_OUTPUT_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}")
install(TARGETS _core DESTINATION .)
