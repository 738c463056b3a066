# What `cmake --install` installs. The files find each other by relative paths, so the prefix can be moved.

include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

# Builds all that gets installed, and no test or example.
add_custom_target(ndops_installable ALL)
add_dependencies(ndops_installable ndops ndops_static ndops_testing ndops_cli ndops_notices)

install(TARGETS ndops ndops_static ndops_testing EXPORT ndops
  LIBRARY DESTINATION "${CMAKE_INSTALL_LIBDIR}" COMPONENT ndops_runtime NAMELINK_COMPONENT ndops_development
  ARCHIVE DESTINATION "${CMAKE_INSTALL_LIBDIR}" COMPONENT ndops_development
  INCLUDES DESTINATION "${CMAKE_INSTALL_INCLUDEDIR}")
install(DIRECTORY include/ndops DESTINATION "${CMAKE_INSTALL_INCLUDEDIR}" COMPONENT ndops_development)
install(FILES graph/ndg.fbs DESTINATION "${CMAKE_INSTALL_DATADIR}/ndops" COMPONENT ndops_development)

file(RELATIVE_PATH bin_to_lib "${CMAKE_INSTALL_FULL_BINDIR}" "${CMAKE_INSTALL_FULL_LIBDIR}")
# One run path serves the build folder and the install, since CMake would pad one that changes with an empty entry.
set(cli_run_path "$ORIGIN/${bin_to_lib}" "$ORIGIN/../lib")
list(REMOVE_DUPLICATES cli_run_path)
set_target_properties(ndops_cli PROPERTIES INSTALL_RPATH "${cli_run_path}" INSTALL_RPATH_USE_LINK_PATH ON)
if(NOT CMAKE_CONFIGURATION_TYPES)
  set_target_properties(ndops_cli PROPERTIES BUILD_WITH_INSTALL_RPATH ON)
endif()
install(TARGETS ndops_cli RUNTIME DESTINATION "${CMAKE_INSTALL_BINDIR}" COMPONENT ndops_runtime)

if(NDOPS_HAS_CUDA)
  install(TARGETS ndops_cuda LIBRARY DESTINATION "${CMAKE_INSTALL_LIBDIR}" COMPONENT ndops_runtime)
  add_dependencies(ndops_installable ndops_cuda)
endif()
foreach(plugin IN LISTS NDOPS_PARALLEL_PLUGINS)
  install(TARGETS ${plugin} LIBRARY DESTINATION "${CMAKE_INSTALL_LIBDIR}" COMPONENT ndops_runtime)
  add_dependencies(ndops_installable ${plugin})
endforeach()
if(TARGET ndops_jar)
  install(FILES "${PROJECT_BINARY_DIR}/java/ndops.jar" DESTINATION "${CMAKE_INSTALL_DATADIR}/java" COMPONENT ndops_java)
  add_dependencies(ndops_installable ndops_jar)
endif()

# CMAKE_INSTALL_DOCDIR would have a parent project's name.
set(ndops_doc_dir "${CMAKE_INSTALL_DATAROOTDIR}/doc/ndops")
install(DIRECTORY "${NDOPS_NOTICES_DIR}" DESTINATION "${ndops_doc_dir}" COMPONENT ndops_runtime)
install(FILES NOTICE DESTINATION "${ndops_doc_dir}" RENAME copyright COMPONENT ndops_runtime)

set(config_dir "${CMAKE_INSTALL_LIBDIR}/cmake/ndops")
set(generated_config "${PROJECT_BINARY_DIR}/package_files")
install(EXPORT ndops NAMESPACE ndops:: FILE ndops-targets.cmake DESTINATION "${config_dir}" COMPONENT ndops_development)
# Before 1.0, a minor version may change the C++ API.
set(compatibility SameMajorVersion)
if(PROJECT_VERSION_MAJOR EQUAL 0)
  set(compatibility SameMinorVersion)
endif()
write_basic_package_version_file("${generated_config}/ndops-config-version.cmake" COMPATIBILITY ${compatibility})
install(FILES cmake/ndops-config.cmake "${generated_config}/ndops-config-version.cmake"
  DESTINATION "${config_dir}" COMPONENT ndops_development)

file(RELATIVE_PATH pc_prefix "${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig" "${CMAKE_INSTALL_PREFIX}")
string(REGEX REPLACE "/$" "" pc_prefix "${pc_prefix}")
foreach(folder LIBDIR INCLUDEDIR)
  set(pc_${folder} "\${prefix}")
  cmake_path(APPEND pc_${folder} "${CMAKE_INSTALL_${folder}}")
endforeach()
list(JOIN NDOPS_STATIC_FLAGS " " pc_static_flags)
configure_file(cmake/ndops.pc.in "${generated_config}/ndops.pc" @ONLY)
install(FILES "${generated_config}/ndops.pc" DESTINATION "${CMAKE_INSTALL_LIBDIR}/pkgconfig" COMPONENT ndops_development)
