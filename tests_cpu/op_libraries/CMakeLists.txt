# Libraries for the tests to load. Linking `ndops_test_op_libraries` builds them and defines their paths.

add_library(test_ops_cube MODULE cube.cpp)
add_library(test_ops_clashing MODULE cube.cpp)
add_library(test_ops_unrelated MODULE unrelated.c)
target_link_libraries(test_ops_cube PRIVATE ndops::ndops)
target_link_libraries(test_ops_clashing PRIVATE ndops::ndops)
target_compile_definitions(test_ops_clashing PRIVATE CLASHES)

add_library(ndops_test_op_libraries INTERFACE)
add_dependencies(ndops_test_op_libraries test_ops_cube test_ops_clashing test_ops_unrelated)
target_compile_definitions(ndops_test_op_libraries INTERFACE
  CUBE_LIBRARY="$<TARGET_FILE:test_ops_cube>"
  CLASHING_LIBRARY="$<TARGET_FILE:test_ops_clashing>"
  UNRELATED_LIBRARY="$<TARGET_FILE:test_ops_unrelated>")
