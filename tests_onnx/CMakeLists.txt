# The ONNX importer's tests. They build models with the onnx package and run them through the Python package.

find_package(Python 3.11 REQUIRED COMPONENTS Interpreter)

set(environment "PYTHONPATH=${PROJECT_BINARY_DIR}/python" PYTHONDONTWRITEBYTECODE=1)
if(TARGET smoothstep_ops)
  list(APPEND environment "NDOPS_SMOOTHSTEP_LIBRARY=$<TARGET_FILE:smoothstep_ops>")
endif()

file(GLOB tests CONFIGURE_DEPENDS test_*.py)
foreach(test IN LISTS tests)
  string(REGEX REPLACE ".*/test_(.*)\\.py$" "onnx.\\1" name "${test}")
  add_test(NAME ${name} COMMAND "${Python_EXECUTABLE}" -m pytest --quiet "${test}")
  set_tests_properties(${name} PROPERTIES LABELS onnx TIMEOUT 600 SKIP_RETURN_CODE 77 ENVIRONMENT "${environment}")
endforeach()

if(TARGET ndops_cuda_emulated)
  add_test(NAME emulated.OnnxNodeCases
    COMMAND "${Python_EXECUTABLE}" -m pytest --quiet "${CMAKE_CURRENT_SOURCE_DIR}/test_on_cuda.py")
  # Without NVRTC, since the emulator would run the host's compiler for each case that fuses.
  set_tests_properties(emulated.OnnxNodeCases PROPERTIES LABELS emulated TIMEOUT 600 SKIP_RETURN_CODE 77
    ENVIRONMENT "${environment};NDOPS_CUDA_PLUGIN=$<TARGET_FILE:ndops_cuda_emulated>;NDOPS_REQUIRE_CUDA=1;NDOPS_NVRTC=none")
endif()
