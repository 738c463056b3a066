# To write the files that the tests open.
target_link_libraries(${target} PRIVATE flatbuffers::flatbuffers PkgConfig::NDOPS_LibZip)
