# A sanitized library cannot serve a plain program.
if(STARMEANS_INSTALL_LIBRARIES AND NOT STARMEANS_SANITIZE)
  add_test(NAME install COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/library.sh" "${PROJECT_BINARY_DIR}")
  set_tests_properties(install PROPERTIES RUN_SERIAL ON TIMEOUT 900)
endif()
