# The checks that every op must pass. They use only public headers, so they serve ops declared outside the library too.

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(ndops_testing STATIC ${sources})
add_library(ndops::testing ALIAS ndops_testing)
target_link_libraries(ndops_testing PUBLIC ndops::ndops)
# The time goes into the ops under test, so more optimisation would only slow the build.
target_compile_options(ndops_testing PRIVATE $<$<NOT:$<CONFIG:Debug>>:-Og>)
set_target_properties(ndops_testing PROPERTIES POSITION_INDEPENDENT_CODE ON EXPORT_NAME testing)
