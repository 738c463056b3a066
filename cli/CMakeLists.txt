file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(ndops_cli ${sources})
set_target_properties(ndops_cli PROPERTIES OUTPUT_NAME ndops)
target_link_libraries(ndops_cli PRIVATE ndops::ndops CLI11::CLI11 nlohmann_json::nlohmann_json fmt::fmt
  PkgConfig::NDOPS_Utf8proc)
# The command's own code is never hot, and optimising its two header-only libraries is slow.
target_compile_options(ndops_cli PRIVATE -O0)
