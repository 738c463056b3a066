# Two targets for what gets passed on to other machines.
#
# ndops_notices fills NDOPS_NOTICES_DIR with the project's licence and the notices of all that is compiled in.
# ndops_runtime fills NDOPS_RUNTIME_DIR with the library, every library that it needs but glibc's, and their notices,
# for the jar and the Python package to carry. Depend on both the target and the file NDOPS_RUNTIME_STAMP.

set(ndops_packaging_tools "${PROJECT_SOURCE_DIR}/tools/packaging")
set(NDOPS_NOTICES_DIR "${PROJECT_BINARY_DIR}/licenses")
set(NDOPS_RUNTIME_DIR "${PROJECT_BINARY_DIR}/runtime")
set(NDOPS_RUNTIME_STAMP "${PROJECT_BINARY_DIR}/runtime.stamp")

# A header of each library whose code gets compiled in.
set(headers "")
foreach(header CLI/CLI.hpp Random123/philox.h flatbuffers/flatbuffers.h fmt/format.h hwy/highway.h nlohmann/json.hpp
               fast_float/fast_float.h google/protobuf/message_lite.h onnx/onnx.proto xxhash.h)
  unset(ndops_header)
  find_file(ndops_header ${header} NO_CACHE)
  if(NOT ndops_header)
    set(ndops_header ${header})  # to be listed as having no notice
  endif()
  list(APPEND headers "${ndops_header}")
endforeach()

set(copy_cuda_notices "")
set(runtime_files "${NDOPS_RUNTIME_DIR}/$<TARGET_SONAME_FILE_NAME:ndops>")
set(runtime_targets ndops)
set(copy_plugin "")
if(NDOPS_HAS_CUDA)
  set(copy_cuda_notices
    COMMAND "${ndops_packaging_tools}/copy_cuda_notices.sh" "${NDOPS_NOTICES_DIR}" "${CUDAToolkit_BIN_DIR}/..")
  set(copy_plugin COMMAND "${CMAKE_COMMAND}" -E copy "$<TARGET_FILE:ndops_cuda>" "${NDOPS_RUNTIME_DIR}")
  list(APPEND runtime_files "${NDOPS_RUNTIME_DIR}/$<TARGET_FILE_NAME:ndops_cuda>")
  list(APPEND runtime_targets ndops_cuda)
endif()
foreach(plugin IN LISTS NDOPS_PARALLEL_PLUGINS)
  list(APPEND copy_plugin COMMAND "${CMAKE_COMMAND}" -E copy "$<TARGET_FILE:${plugin}>" "${NDOPS_RUNTIME_DIR}")
  list(APPEND runtime_files "${NDOPS_RUNTIME_DIR}/$<TARGET_FILE_NAME:${plugin}>")
  list(APPEND runtime_targets ${plugin})
endforeach()

set(own_notices "${PROJECT_SOURCE_DIR}/LICENSE" "${PROJECT_SOURCE_DIR}/NOTICE")
set(notices_stamp "${PROJECT_BINARY_DIR}/licenses.stamp")
add_custom_command(
  OUTPUT "${notices_stamp}"
  COMMAND "${CMAKE_COMMAND}" -E rm -rf "${NDOPS_NOTICES_DIR}"
  COMMAND "${ndops_packaging_tools}/copy_notices.sh" "${NDOPS_NOTICES_DIR}" ${headers}
  ${copy_cuda_notices}
  COMMAND "${CMAKE_COMMAND}" -E copy ${own_notices} "${NDOPS_NOTICES_DIR}"
  COMMAND "${CMAKE_COMMAND}" -E touch "${notices_stamp}"
  DEPENDS ${own_notices} "${ndops_packaging_tools}/copy_notices.sh" "${ndops_packaging_tools}/copy_cuda_notices.sh"
  COMMENT "Gathering licence notices" VERBATIM)
add_custom_target(ndops_notices DEPENDS "${notices_stamp}")

add_custom_command(
  OUTPUT "${NDOPS_RUNTIME_STAMP}"
  COMMAND "${CMAKE_COMMAND}" -E rm -rf "${NDOPS_RUNTIME_DIR}" "${NDOPS_RUNTIME_STAMP}"
  COMMAND "${CMAKE_COMMAND}" -E copy_directory "${NDOPS_NOTICES_DIR}" "${NDOPS_RUNTIME_DIR}/licenses"
  COMMAND "${CMAKE_COMMAND}" -E copy "$<TARGET_FILE:ndops>" "${NDOPS_RUNTIME_DIR}/$<TARGET_SONAME_FILE_NAME:ndops>"
  ${copy_plugin}
  COMMAND "${ndops_packaging_tools}/bundle_libraries.sh" "${NDOPS_RUNTIME_DIR}" "${NDOPS_RUNTIME_DIR}/licenses"
          ${runtime_files}
  COMMAND "${CMAKE_COMMAND}" -E touch "${NDOPS_RUNTIME_STAMP}"
  DEPENDS ${runtime_targets} "${notices_stamp}" "${ndops_packaging_tools}/bundle_libraries.sh"
  COMMENT "Bundling the library with those that it needs" VERBATIM)
add_custom_target(ndops_runtime DEPENDS "${NDOPS_RUNTIME_STAMP}")
add_dependencies(ndops_runtime ndops_notices)
