# The CUDA plug-in. NDOPS_HAS_CUDA says whether it is built.

set(NDOPS_HAS_CUDA OFF)
if(NOT NDOPS_CUDA)
  return()
endif()

macro(ndops_without_cuda reason)
  if(NOT NDOPS_CUDA STREQUAL "AUTO")
    message(FATAL_ERROR "NDOPS_CUDA is on, but ${reason}.")
  endif()
  message(STATUS "The CUDA plug-in won't be built: ${reason}.")
  return()
endmacro()

find_package(CUDAToolkit 12 QUIET)
if(NOT CUDAToolkit_FOUND OR NOT CUDAToolkit_NVCC_EXECUTABLE)
  ndops_without_cuda("no CUDA toolkit of version 12 or later was found")
endif()
find_path(NDOPS_CUDNN_INCLUDE_DIR cudnn.h HINTS ${CUDAToolkit_INCLUDE_DIRS} ENV CUDNN_ROOT PATH_SUFFIXES include)
find_library(NDOPS_CUDNN_LIBRARY cudnn HINTS "${CUDAToolkit_LIBRARY_DIR}" ENV CUDNN_ROOT PATH_SUFFIXES lib lib64)
if(NOT NDOPS_CUDNN_INCLUDE_DIR OR NOT NDOPS_CUDNN_LIBRARY)
  ndops_without_cuda("cuDNN was not found (set CUDNN_ROOT to where it is)")
endif()

if(NOT CMAKE_CUDA_COMPILER)
  set(CMAKE_CUDA_COMPILER "${CUDAToolkit_NVCC_EXECUTABLE}")
endif()
# enable_language would end the whole build if nvcc refused the host's compiler.
if(NOT NDOPS_NVCC_WORKS)
  file(WRITE "${PROJECT_BINARY_DIR}/nvcc_check/empty.cu" "")
  set(host_compiler "")
  if(CMAKE_CUDA_HOST_COMPILER OR DEFINED ENV{CUDAHOSTCXX})
    set(host_compiler "$ENV{CUDAHOSTCXX}")
    if(NOT host_compiler)
      set(host_compiler "${CMAKE_CUDA_HOST_COMPILER}")
    endif()
    set(host_compiler "-ccbin=${host_compiler}")
  endif()
  execute_process(COMMAND "${CMAKE_CUDA_COMPILER}" ${host_compiler} -std=c++20 -c empty.cu
    WORKING_DIRECTORY "${PROJECT_BINARY_DIR}/nvcc_check" RESULT_VARIABLE status OUTPUT_QUIET ERROR_QUIET)
  if(NOT status EQUAL 0)
    ndops_without_cuda("nvcc can't compile C++20 with this host compiler (set CUDAHOSTCXX to one that it supports)")
  endif()
  set(NDOPS_NVCC_WORKS ON CACHE INTERNAL "")
endif()
# Machine code for one architecture, and its PTX, which the driver compiles for newer cards.
if(NOT DEFINED CMAKE_CUDA_ARCHITECTURES AND NOT DEFINED ENV{CUDAARCHS})
  set(CMAKE_CUDA_ARCHITECTURES 75 CACHE STRING "CUDA architectures")
endif()
enable_language(CUDA)
# CMake before 3.25.2 doesn't know that nvcc has C++20.
set(CMAKE_CUDA20_STANDARD_COMPILE_OPTION -std=c++20)
set(CMAKE_CUDA20_EXTENSION_COMPILE_OPTION -std=c++20)
set(CMAKE_CUDA_STANDARD 20)
if(NDOPS_CCACHE AND NOT CMAKE_CUDA_COMPILER_LAUNCHER)
  set(CMAKE_CUDA_COMPILER_LAUNCHER "${NDOPS_CCACHE}")
endif()
set(NDOPS_HAS_CUDA ON)

# What every part of a plug-in is compiled with.
add_library(ndops_plugin_settings INTERFACE)
target_include_directories(ndops_plugin_settings INTERFACE "${PROJECT_SOURCE_DIR}" "${PROJECT_SOURCE_DIR}/include")
target_include_directories(ndops_plugin_settings SYSTEM INTERFACE
  ${CUDAToolkit_INCLUDE_DIRS} "${NDOPS_CUDNN_INCLUDE_DIR}" "${NDOPS_RANDOM123_DIR}" "${ndops_generated}")

function(ndops_plugin_part target)
  target_link_libraries(${target} PRIVATE ndops_plugin_settings)
  set_target_properties(${target} PROPERTIES POSITION_INDEPENDENT_CODE ON
    CXX_VISIBILITY_PRESET hidden CUDA_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON)
endfunction()

# Links a plug-in from the host code and the given sources. It exports its entry point and nothing else.
function(ndops_plugin target)
  add_library(${target} MODULE ${ARGN} $<TARGET_OBJECTS:ndops_cuda_host>)
  ndops_plugin_part(${target})
  target_link_libraries(${target} PRIVATE ndops Threads::Threads ${CMAKE_DL_LIBS})
  target_link_options(${target} PRIVATE
    "LINKER:--no-undefined" "LINKER:--version-script=${PROJECT_SOURCE_DIR}/cuda/exports.map")
endfunction()

# Host logic is plain C++, and only cuda/kernels/*.cu go through nvcc.
file(GLOB ndops_cuda_sources CONFIGURE_DEPENDS "${PROJECT_SOURCE_DIR}/cuda/*.cpp" "${PROJECT_SOURCE_DIR}/blas/cuda/*.cpp")
file(GLOB ndops_cuda_kernels CONFIGURE_DEPENDS "${PROJECT_SOURCE_DIR}/cuda/kernels/*.cu")
add_library(ndops_cuda_host OBJECT ${ndops_cuda_sources} "${ndops_generated}/ndops_build_id.h")
ndops_plugin_part(ndops_cuda_host)
add_dependencies(ndops_cuda_host ndops_array)  # which makes the build id

# The kernels that NVRTC compiles at run time include these.
set(ndops_embedded_headers cuda/generated/chain.cuh cuda/generated/job.h cuda/generated/stand_ins.cuh
  cuda/kernels/queue.h ops/compute_type.h ops/functors.h
  include/ndops/array/api.h include/ndops/array/data_type.h include/ndops/array/half.h)
add_custom_command(
  OUTPUT "${ndops_generated}/ndops_embedded_headers.inc"
  COMMAND "${CMAKE_COMMAND}" "-DROOT=${PROJECT_SOURCE_DIR}" "-DHEADERS=${ndops_embedded_headers}"
          "-DOUTPUT=${ndops_generated}/ndops_embedded_headers.inc" -P "${PROJECT_SOURCE_DIR}/cmake/embed_headers.cmake"
  DEPENDS ${ndops_embedded_headers} cmake/embed_headers.cmake
  VERBATIM)
file(GLOB ndops_cuda_generator CONFIGURE_DEPENDS "${PROJECT_SOURCE_DIR}/cuda/generated/*.cpp")
target_sources(ndops_cuda_host PRIVATE ${ndops_cuda_generator} "${ndops_generated}/ndops_embedded_headers.inc")

ndops_plugin(ndops_cuda ${ndops_cuda_kernels})
target_compile_options(ndops_cuda PRIVATE --expt-relaxed-constexpr -Xfatbin=-compress-all
  $<$<BOOL:${NDOPS_WERROR}>:--Werror=all-warnings>)
set_target_properties(ndops_cuda PROPERTIES
  CUDA_RUNTIME_LIBRARY Static INSTALL_RPATH "$ORIGIN" INSTALL_RPATH_USE_LINK_PATH ON BUILD_WITH_INSTALL_RPATH ON)
target_link_libraries(ndops_cuda PRIVATE CUDA::cublasLt CUDA::cublas CUDA::cusolver "${NDOPS_CUDNN_LIBRARY}")
