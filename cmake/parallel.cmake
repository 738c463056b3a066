# The plug-ins for data-parallel training. NDOPS_PARALLEL_PLUGINS lists the targets of those that are built.

set(NDOPS_PARALLEL_PLUGINS "")

macro(ndops_without option library)
  if(NOT ${option} STREQUAL "AUTO")
    message(FATAL_ERROR "${option} is on, but ${library} was not found.")
  endif()
  message(STATUS "The ${library} plug-in won't be built: ${library} was not found.")
  return()
endmacro()

macro(ndops_parallel_plugin name)
  add_library(ndops_${name} MODULE "${PROJECT_SOURCE_DIR}/parallel/${name}.cpp")
  target_include_directories(ndops_${name} PRIVATE "${PROJECT_SOURCE_DIR}")
  target_link_libraries(ndops_${name} PRIVATE ${ARGN})
  target_link_options(ndops_${name} PRIVATE
    "LINKER:--no-undefined" "LINKER:--version-script=${PROJECT_SOURCE_DIR}/parallel/exports.map")
  set_target_properties(ndops_${name} PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON BUILD_WITH_INSTALL_RPATH ON)
  list(APPEND NDOPS_PARALLEL_PLUGINS ndops_${name})
endmacro()

if(NOT NDOPS_MPI)
  return()
endif()
find_package(MPI 3 QUIET COMPONENTS C)
if(NOT MPI_C_FOUND)
  ndops_without(NDOPS_MPI MPI)
endif()
# MPI's C++ bindings would be one more library to link.
set(NDOPS_MPI_DEFINITIONS OMPI_SKIP_MPICXX MPICH_SKIP_MPICXX)
ndops_parallel_plugin(mpi MPI::MPI_C)
target_compile_definitions(ndops_mpi PRIVATE ${NDOPS_MPI_DEFINITIONS})

if(NOT NDOPS_NCCL OR NOT NDOPS_HAS_CUDA)
  return()
endif()
find_path(NDOPS_NCCL_INCLUDE_DIR nccl.h HINTS ${CUDAToolkit_INCLUDE_DIRS} ENV NCCL_ROOT PATH_SUFFIXES include)
find_library(NDOPS_NCCL_LIBRARY nccl HINTS "${CUDAToolkit_LIBRARY_DIR}" ENV NCCL_ROOT PATH_SUFFIXES lib lib64)
if(NOT NDOPS_NCCL_INCLUDE_DIR OR NOT NDOPS_NCCL_LIBRARY)
  ndops_without(NDOPS_NCCL NCCL)
endif()
ndops_parallel_plugin(nccl "${NDOPS_NCCL_LIBRARY}" CUDA::cudart_static)
target_include_directories(ndops_nccl SYSTEM PRIVATE "${NDOPS_NCCL_INCLUDE_DIR}")
