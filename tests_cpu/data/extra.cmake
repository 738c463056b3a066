# To write the gzip files that the tests open.
target_link_libraries(${target} PRIVATE PkgConfig::NDOPS_Zlib)
