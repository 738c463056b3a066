find_package(benchmark REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(ndops_bench ${sources})
# The peers are called directly: OpenBLAS here, and the C library's memcpy and math.
target_link_libraries(ndops_bench PRIVATE ndops::ndops benchmark::benchmark PkgConfig::OpenBLAS fmt::fmt)

add_executable(ndops_scaling scaling/main.cpp scaling/jobs.cpp)
target_link_libraries(ndops_scaling PRIVATE ndops::ndops fmt::fmt)
target_compile_options(ndops_scaling PRIVATE -O0)  # its time goes into the library

# The machine's limits, for peers/.
add_library(ndops_limits MODULE peers/limits.cpp)
target_include_directories(ndops_limits PRIVATE "${PROJECT_SOURCE_DIR}")
target_link_libraries(ndops_limits PRIVATE PkgConfig::NDOPS_Highway OpenMP::OpenMP_CXX)
set_target_properties(ndops_limits PROPERTIES PREFIX "" LIBRARY_OUTPUT_DIRECTORY "$<1:${PROJECT_BINARY_DIR}/lib>")

add_executable(first_result_in_ndops peers/first_result/in_ndops.cpp)
target_link_libraries(first_result_in_ndops PRIVATE ndops::ndops)
add_executable(first_result_in_onnxruntime peers/first_result/in_onnxruntime.cpp)
target_link_libraries(first_result_in_onnxruntime PRIVATE ${CMAKE_DL_LIBS})
add_custom_target(ndops_peers DEPENDS ndops_limits first_result_in_ndops first_result_in_onnxruntime)

if(NDOPS_BUILD_TESTS AND NDOPS_BUILD_PYTHON)
  find_package(Python 3.11 REQUIRED COMPONENTS Interpreter)
  add_test(NAME bench.peers COMMAND "${Python_EXECUTABLE}" -m pytest --quiet -p no:cacheprovider tests
    WORKING_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}/peers")
  set_tests_properties(bench.peers PROPERTIES LABELS bench TIMEOUT 600
    ENVIRONMENT "NDOPS_BUILD_DIR=${PROJECT_BINARY_DIR};PYTHONPATH=${PROJECT_BINARY_DIR}/python;PYTHONDONTWRITEBYTECODE=1")
endif()

if(NDOPS_HAS_CUDA)
  add_executable(ndops_gpu_bench cuda/main.cpp)
  target_link_libraries(ndops_gpu_bench PRIVATE ndops::ndops CUDA::cudart_static)
  add_executable(ndops_gpu_models cuda/models.cpp)
  target_link_libraries(ndops_gpu_models PRIVATE ndops::ndops)
endif()
