# The target gpu_bundle: an archive with all that it takes to test and time the CUDA back end on another machine.

add_custom_target(gpu_bundle
  COMMAND "${PROJECT_SOURCE_DIR}/tools/gpu_bundle/pack.sh" "${PROJECT_BINARY_DIR}"
  USES_TERMINAL VERBATIM)
add_dependencies(gpu_bundle ndops_cuda cuda_tests ndops_cli digits custom_kernel ndops_gpu_bench ndops_gpu_models
  ndops_notices)
