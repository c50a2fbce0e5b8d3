# For pip: gets the system packages and StarPU through the scripts that ./dev uses.

function(run_script name)
  execute_process(COMMAND bash "${CMAKE_CURRENT_SOURCE_DIR}/scripts/${name}" ${ARGN}
                  OUTPUT_VARIABLE printed OUTPUT_STRIP_TRAILING_WHITESPACE
                  COMMAND_ERROR_IS_FATAL ANY)
  set(printed "${printed}" PARENT_SCOPE)
endfunction()

run_script(packages.sh build bundle)
if(NOT EXISTS "${Python_INCLUDE_DIR}/Python.h")
  run_script(packages.sh python-headers)
endif()
run_script(starpu.sh)
set(ENV{PKG_CONFIG_PATH} "${printed}")
if("$ENV{STARMEANS_CUDA}" STREQUAL "0")
  set(STARMEANS_CUDA OFF CACHE BOOL "Build the GPU kernels")
endif()
