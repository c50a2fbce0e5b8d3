# Runs at install time. Copies the libraries that another machine would lack into lib/starmeans.

find_program(patchelf patchelf)
if(NOT patchelf)
  message(FATAL_ERROR "Installing StarPU's libraries needs patchelf. Install it, or configure "
                      "with -DSTARMEANS_INSTALL_LIBRARIES=OFF to use them where they are.")
endif()

# The program needs all that the library does.
file(GET_RUNTIME_DEPENDENCIES EXECUTABLES "${program}" RESOLVED_DEPENDENCIES_VAR libraries
     PRE_EXCLUDE_REGEXES "^ld-linux" "^lib(c|m|dl|rt|pthread|stdc\\+\\+|gcc_s|gomp|[a-z]+san)\\.so"
                         "^lib(z|mpi|mpich|hwloc|numa|cu[a-zA-Z]+|nvidia-ml)\\.so")

list(JOIN system_folders ":" search_path)
file(MAKE_DIRECTORY "${staging}")
foreach(library ${libraries})
  cmake_path(GET library FILENAME name)
  execute_process(COMMAND "${patchelf}" --set-rpath "$ORIGIN:${search_path}"
                          --output "${staging}/${name}" "${library}" COMMAND_ERROR_IS_FATAL ANY)
  file(INSTALL "${staging}/${name}" DESTINATION "${CMAKE_INSTALL_PREFIX}/lib/starmeans")
endforeach()
