# To forge files whose checksum is right and whose contents are wrong.
target_link_libraries(${target} PRIVATE PkgConfig::XxHash)

target_link_libraries(${target} PRIVATE rapidcheck)
