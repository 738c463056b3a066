# find_package(ndops) defines:
#
#   ndops::ndops    the shared library, for C and C++
#   ndops::static   the static library, which needs the -dev packages that ndops was built with
#   ndops::testing  the checks for your own ops, with the shared library

include("${CMAKE_CURRENT_LIST_DIR}/ndops-targets.cmake")

foreach(ndops_component IN LISTS ndops_FIND_COMPONENTS)
  if(TARGET ndops::${ndops_component})
    set(ndops_${ndops_component}_FOUND TRUE)
  elseif(ndops_FIND_REQUIRED_${ndops_component})
    set(ndops_FOUND FALSE)
    set(ndops_NOT_FOUND_MESSAGE "ndops has no component '${ndops_component}'; it has ndops, static and testing")
  endif()
endforeach()
unset(ndops_component)
