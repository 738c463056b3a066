# ONNX and SameDiff files for the tests, encoded by their formats' own tools.
# Linking `ndops_small_models` builds them and defines their folder.

set(folder "${CMAKE_CURRENT_BINARY_DIR}")
set(files "")
cmake_path(GET NDOPS_ONNX_SCHEMA PARENT_PATH schema_folder)
foreach(name IN ITEMS affine attention classifier convolution)
  add_custom_command(
    OUTPUT "${folder}/${name}.onnx"
    COMMAND "${NDOPS_PROTOC}" "--proto_path=${schema_folder}" --encode=onnx.ModelProto "${NDOPS_ONNX_SCHEMA}"
            < "${CMAKE_CURRENT_SOURCE_DIR}/${name}.textproto" > "${folder}/${name}.onnx"
    DEPENDS ${name}.textproto VERBATIM)
  list(APPEND files "${folder}/${name}.onnx")
endforeach()

# The reader's schema hides the types of the tables that it verifies one by one, and names them in comments.
set(readers_schema "${PROJECT_SOURCE_DIR}/graph/samediff/samediff.fbs")
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${readers_schema}")
file(READ "${readers_schema}" tables)
string(REGEX REPLACE "\\[Unverified\\]; +// ([A-Za-z]+)" "[\\1];" tables "${tables}")
set(schema "${folder}/samediff.fbs")
file(CONFIGURE OUTPUT "${schema}" CONTENT "@tables@" @ONLY)
foreach(name IN ITEMS scaling perceptron)
  add_custom_command(
    OUTPUT "${folder}/${name}.fb"
    COMMAND "${NDOPS_FLATC}" --binary -o "${folder}" "${schema}" "${CMAKE_CURRENT_SOURCE_DIR}/${name}.json"
    COMMAND "${CMAKE_COMMAND}" -E rename "${folder}/${name}.bin" "${folder}/${name}.fb"
    DEPENDS ${name}.json "${schema}" VERBATIM)
  list(APPEND files "${folder}/${name}.fb")
endforeach()

add_custom_target(ndops_small_model_files DEPENDS ${files})
set(NDOPS_SMALL_MODELS "${folder}" CACHE INTERNAL "")
add_library(ndops_small_models INTERFACE)
add_dependencies(ndops_small_models ndops_small_model_files)
target_compile_definitions(ndops_small_models INTERFACE SMALL_MODELS="${folder}")
