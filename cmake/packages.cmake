# The target ndops_packages: a .deb and a self-contained tarball, in the build's folder "packages".

set(packages_dir "${PROJECT_BINARY_DIR}/packages")

set(CPACK_GENERATOR DEB)
set(CPACK_SOURCE_GENERATOR "")
set(CPACK_PACKAGE_DIRECTORY "${packages_dir}")
set(CPACK_VERBATIM_VARIABLES ON)
set(CPACK_STRIP_FILES ON)
set(CPACK_PACKAGE_CONTACT "The ndops project" CACHE STRING "The Maintainer field of the .deb")
set(CPACK_PACKAGE_DESCRIPTION "N-dimensional arrays, ops with libnd4j's names, gradients and graphs.
This package has the C and C++ library, its headers and the ndops command.")
set(CPACK_INSTALL_DEFAULT_DIRECTORY_PERMISSIONS
  OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION science)
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
# CPack can write this itself, but then warns that the plug-in has no soname.
set(control "${PROJECT_BINARY_DIR}/package_files")
file(WRITE "${control}/shlibs" "libndops ${PROJECT_VERSION_MAJOR} ndops (>= ${PROJECT_VERSION})\n")
set(CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA "${control}/shlibs")
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_PROJECT_CONFIG_FILE "${PROJECT_SOURCE_DIR}/cmake/cpack_options.cmake")
# dpkg-shlibdeps would accept any build of OpenBLAS.
if(NDOPS_OpenBLAS_LINK_LIBRARIES MATCHES "/openblas-([a-z]+)/")
  set(CPACK_DEBIAN_PACKAGE_DEPENDS libopenblas0-${CMAKE_MATCH_1})
endif()
include(CPack)

string(TOLOWER "ndops-${PROJECT_VERSION}-${CMAKE_SYSTEM_NAME}-${CMAKE_SYSTEM_PROCESSOR}" tarball_name)
add_custom_target(ndops_tarball
  COMMAND "${ndops_packaging_tools}/make_tarball.sh" "${packages_dir}/${tarball_name}"
          "${CMAKE_INSTALL_BINDIR}" "${CMAKE_INSTALL_LIBDIR}" "${ndops_doc_dir}"
          "${CMAKE_COMMAND}" --install "${PROJECT_BINARY_DIR}" --config $<CONFIG> --strip
  COMMENT "Making ${tarball_name}.tar.gz" VERBATIM)
add_custom_target(ndops_deb
  COMMAND "${CMAKE_CPACK_COMMAND}" -C $<CONFIG> --config "${PROJECT_BINARY_DIR}/CPackConfig.cmake"
  COMMAND "${CMAKE_COMMAND}" -E rm -rf "${packages_dir}/_CPack_Packages"
  COMMENT "Making the .deb" VERBATIM)
add_dependencies(ndops_tarball ndops_installable)
add_dependencies(ndops_deb ndops_installable)

add_custom_target(ndops_packages)
add_dependencies(ndops_packages ndops_deb ndops_tarball)
