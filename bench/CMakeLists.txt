find_package(benchmark REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(ndops_bench ${sources})
# The peers are called directly: OpenBLAS here, and the C library's memcpy and math.
target_link_libraries(ndops_bench PRIVATE ndops::ndops benchmark::benchmark PkgConfig::OpenBLAS fmt::fmt)

if(NDOPS_HAS_CUDA)
  add_executable(ndops_gpu_bench cuda/main.cpp)
  target_link_libraries(ndops_gpu_bench PRIVATE ndops::ndops CUDA::cudart_static)
  add_executable(ndops_gpu_models cuda/models.cpp)
  target_link_libraries(ndops_gpu_models PRIVATE ndops::ndops)
endif()
