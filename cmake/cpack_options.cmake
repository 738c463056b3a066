# Read by CPack as it runs. It has no setting that keeps one file out of dpkg-shlibdeps's sight.
set(SHLIBDEPS_EXECUTABLE "${CMAKE_CURRENT_LIST_DIR}/../tools/packaging/shlibdeps.sh")
# The package names the build of OpenBLAS that it needs, so it can do without the one that stands for any build.
if(CPACK_DEBIAN_PACKAGE_DEPENDS MATCHES "libopenblas0-")
  list(APPEND SHLIBDEPS_EXECUTABLE -xlibopenblas0)
endif()
