# Generates the classes that ONNX files are parsed into, from the system's onnx.proto.

set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${NDOPS_ONNX_SCHEMA}")
file(READ "${NDOPS_ONNX_SCHEMA}" schema)

# A program may have its own ONNX, of another version, whose classes these mustn't meet.
string(REPLACE "\npackage onnx;" "\npackage ndops_onnx;" schema "${schema}")

# Fields that change what a model computes, and that the schema of ONNX 1.12 lacks.
macro(ndops_add_onnx_field message field)
  if(NOT schema MATCHES "${field};")
    string(REPLACE "\nmessage ${message} {" "\nmessage ${message} {\n  ${field};" schema "${schema}")
  endif()
endmacro()
ndops_add_onnx_field(NodeProto "optional string overload = 8")
ndops_add_onnx_field(FunctionProto "optional string overload = 13")
ndops_add_onnx_field(FunctionProto "repeated AttributeProto attribute_proto = 11")

set(stem "${ndops_generated}/ndops_onnx")
file(CONFIGURE OUTPUT "${stem}.proto" CONTENT "@schema@" @ONLY)
add_custom_command(
  OUTPUT "${stem}.pb.h" "${stem}.pb.cc"
  COMMAND "${NDOPS_PROTOC}" "--proto_path=${ndops_generated}" "--cpp_out=lite:${ndops_generated}" "${stem}.proto"
  DEPENDS "${stem}.proto" "${NDOPS_PROTOC}" VERBATIM)
target_sources(ndops_graph PRIVATE "${stem}.pb.h" "${stem}.pb.cc")
# The project's warnings are for the project's code.
set_source_files_properties("${stem}.pb.cc" PROPERTIES COMPILE_OPTIONS -w)
