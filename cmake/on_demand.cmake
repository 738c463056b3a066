# For a parent project: a target is built only if the parent links it, and the library is installed only if it was
# built, since the parent's installed programs then need it.

set_target_properties(ndops ndops_static ndops_testing ndops_cli ${ndops_layers} PROPERTIES EXCLUDE_FROM_ALL ON)
install(TARGETS ndops LIBRARY COMPONENT ndops_runtime OPTIONAL NAMELINK_SKIP)
# Nothing links the plug-ins, but the parent has asked for them by setting NDOPS_CUDA or NDOPS_MPI.
set(plugins ${NDOPS_PARALLEL_PLUGINS})
if(NDOPS_HAS_CUDA)
  list(APPEND plugins ndops_cuda)
endif()
if(plugins)
  set(folder lib)
  if(CMAKE_INSTALL_LIBDIR)
    set(folder "${CMAKE_INSTALL_LIBDIR}")
  endif()
  install(TARGETS ${plugins} LIBRARY DESTINATION "${folder}" COMPONENT ndops_runtime)
endif()
