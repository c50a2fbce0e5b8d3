# The library looks for these in share/, beside the folder of the binary that it is part of.
set(shared share/starmeans/perfmodels)

file(GLOB machines CONFIGURE_DEPENDS */codelets)
list(TRANSFORM machines REPLACE "/codelets$" "")
file(REMOVE_RECURSE "${PROJECT_BINARY_DIR}/${shared}")
file(MAKE_DIRECTORY "${PROJECT_BINARY_DIR}/${shared}")
foreach(machine ${machines})
  cmake_path(GET machine FILENAME name)
  file(CREATE_LINK ${machine} "${PROJECT_BINARY_DIR}/${shared}/${name}" SYMBOLIC)
  install(DIRECTORY ${machine} DESTINATION ${shared})
endforeach()
