# Installs the system packages that the chosen options need. It never uses sudo, whose prompt pip would hide.

execute_process(COMMAND id -u OUTPUT_VARIABLE user OUTPUT_STRIP_TRAILING_WHITESPACE)
if(NOT user STREQUAL "0")
  return()
endif()

set(groups build)
if(NDOPS_BUILD_JAVA)
  list(APPEND groups java)
endif()
if(NDOPS_BUILD_PYTHON)
  list(APPEND groups python)
endif()
# These two options aren't declared yet, and will default to on at the top level.
string(COMPARE EQUAL "${CMAKE_SOURCE_DIR}" "${CMAKE_CURRENT_SOURCE_DIR}" is_top_level)
if(NDOPS_BUILD_TESTS OR (is_top_level AND NOT DEFINED NDOPS_BUILD_TESTS))
  list(APPEND groups test)
endif()
if(NDOPS_BUILD_BENCH OR (is_top_level AND NOT DEFINED NDOPS_BUILD_BENCH))
  list(APPEND groups bench)
endif()

# A failure isn't fatal: the packages may be there by other means, and dependencies.cmake names those that aren't.
execute_process(COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/tools/install_packages.sh" ${groups})
