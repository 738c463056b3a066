# A plug-in for tests that runs the CUDA back end on the host: the real host objects, the real kernel bodies, and mocks
# of NVIDIA's libraries. It links none of those libraries, and the version script keeps the mocks private.

set(kernels ${ndops_cuda_kernels})
list(FILTER kernels EXCLUDE REGEX "/sort\\.cu$")
# Source properties hold for this folder only, so nvcc still compiles these files for the real plug-in. A misaligned
# vector, which the host would forgive, traps.
set_source_files_properties(${kernels} PROPERTIES LANGUAGE CXX COMPILE_OPTIONS
  "-O1;-Wno-unknown-pragmas;-fno-strict-aliasing;-fsanitize=alignment;-fsanitize-undefined-trap-on-error")

file(GLOB mocks CONFIGURE_DEPENDS *.cpp)
ndops_plugin(ndops_cuda_emulated ${mocks} ${kernels})
target_include_directories(ndops_cuda_emulated BEFORE PRIVATE include)
# These sanitizers and shadow stacks can't follow a switch between fibers.
target_compile_options(ndops_cuda_emulated PRIVATE -fno-sanitize=address,thread -fcf-protection=none)
target_link_libraries(ndops_cuda_emulated PRIVATE PkgConfig::OpenBLAS)

# The plug-in opens the real NVRTC, but some of the functions that it finds there are those of nvrtc.cpp.
target_link_options(ndops_cuda_emulated PRIVATE LINKER:--wrap=dlsym)
set_property(TARGET ndops_cuda_emulated APPEND PROPERTY BUILD_RPATH "${CUDAToolkit_LIBRARY_DIR}")
set_source_files_properties(nvrtc.cpp PROPERTIES COMPILE_DEFINITIONS
  "NDOPS_HOST_COMPILER=\"${CMAKE_CXX_COMPILER}\";NDOPS_HOST_KERNEL=\"${CMAKE_CURRENT_SOURCE_DIR}/host_kernel.cuh\"")
