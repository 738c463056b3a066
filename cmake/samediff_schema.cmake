# What the SameDiff importer needs: a reader generated from its schema, libzip for .sdz, and JSON for the training
# configuration.

add_custom_command(
  OUTPUT "${ndops_generated}/samediff_generated.h"
  COMMAND "${NDOPS_FLATC}" --cpp -o "${ndops_generated}" "${PROJECT_SOURCE_DIR}/graph/samediff/samediff.fbs"
  DEPENDS "${PROJECT_SOURCE_DIR}/graph/samediff/samediff.fbs")
target_sources(ndops_graph PRIVATE "${ndops_generated}/samediff_generated.h")
target_link_libraries(ndops_graph PRIVATE PkgConfig::NDOPS_LibZip nlohmann_json::nlohmann_json)
# FlatBuffers reads tables in place, and Java's needn't be aligned. The linker keeps one copy of its inline functions,
# which may be the .ndg reader's.
set_source_files_properties(graph/ndg_reader.cpp graph/samediff/flat_graph.cpp PROPERTIES COMPILE_OPTIONS -fno-sanitize=alignment)
