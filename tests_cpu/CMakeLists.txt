# One executable, <folder>_tests, for each folder that holds *_test.cpp files. It is made of every source in that
# folder, and the folder's extra.cmake, if it has one, can add to it. `ctest -L <folder>` runs one folder's tests.

find_package(GTest REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(Threads REQUIRED)
include(GoogleTest)

# Optimising GoogleTest's macros takes far longer than running them.
add_compile_options(-O0)

file(GLOB support_sources CONFIGURE_DEPENDS support/*.cpp)
add_library(ndops_test_support STATIC ${support_sources})
target_include_directories(ndops_test_support PUBLIC "${CMAKE_CURRENT_SOURCE_DIR}")
target_compile_definitions(ndops_test_support PUBLIC NDOPS_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
target_link_libraries(ndops_test_support
  PUBLIC ndops::ndops GTest::gmock GTest::gtest nlohmann_json::nlohmann_json Threads::Threads)
if(TARGET ndops_cli)
  target_compile_definitions(ndops_test_support PUBLIC NDOPS_CLI="$<TARGET_FILE:ndops_cli>")
endif()

add_subdirectory(op_libraries)
add_subdirectory(parallel)
add_subdirectory(small_models)

file(GLOB_RECURSE test_files CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}" *_test.cpp)
list(TRANSFORM test_files REPLACE "/.*" "" OUTPUT_VARIABLE folders)
list(REMOVE_DUPLICATES folders)

foreach(folder IN LISTS folders)
  set(target ${folder}_tests)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${folder}/*.cpp)
  add_executable(${target} ${sources})
  target_link_libraries(${target} PRIVATE ndops_test_support GTest::gtest_main)
  if(TARGET ndops_cli)
    add_dependencies(${target} ndops_cli)
  endif()
  file(GLOB extra CONFIGURE_DEPENDS ${folder}/extra.cmake)
  if(extra)
    include("${extra}")
  endif()
  gtest_discover_tests(${target}
    TEST_PREFIX "${folder}." NO_PRETTY_VALUES DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 120
    PROPERTIES LABELS ${folder} TIMEOUT 600)
endforeach()

set(check_layers -P "${CMAKE_CURRENT_SOURCE_DIR}/layer_order.cmake")
add_test(NAME layers.IncludesPointDownTheLayers COMMAND "${CMAKE_COMMAND}" "-DROOT=${PROJECT_SOURCE_DIR}" ${check_layers})

# Tests the check itself on a tree in which `file` includes `name`, and `header` exists.
function(expect_layer_fault behaviour file name header rule)
  set(root "${CMAKE_CURRENT_BINARY_DIR}/layer_faults/${behaviour}")
  file(WRITE "${root}/${file}" "#include \"${name}\"\n")
  file(WRITE "${root}/${header}" "")
  add_test(NAME layers.${behaviour} COMMAND "${CMAKE_COMMAND}" "-DROOT=${root}" ${check_layers})
  set_tests_properties(layers.${behaviour} PROPERTIES PASS_REGULAR_EXPRESSION "${file} includes ${name}: ${rule}")
endfunction()

expect_layer_fault(RefusesAHigherLayer array/a.cpp ndops/ops/b.h include/ndops/ops/b.h "array may not depend on ops")
expect_layer_fault(RefusesARelativePathUpwards ops/a.cpp ../cpu/b.h cpu/b.h "ops may not depend on cpu")
expect_layer_fault(RefusesTheUmbrellaInALayer graph/a.cpp ndops/ndops.hpp include/ndops/ndops.hpp "graph may not")
expect_layer_fault(RefusesABackEndInGraph graph/a.cpp blas/b.h blas/b.h "graph may not depend on blas")
expect_layer_fault(RefusesCpuInCuda cuda/a.cu cpu/b.h cpu/b.h "cuda may not depend on cpu")
expect_layer_fault(RefusesAnInternalHeaderInPublic include/ndops/ops/a.h array/b.h array/b.h "public headers")
expect_layer_fault(RefusesAVendorHeaderInPublic include/ndops/ops/a.h fmt/core.h array/b.h "public headers")
expect_layer_fault(RefusesTheCppApiInABinding bindings/java/a.cpp ndops/ndops.hpp include/ndops/ndops.hpp "bindings/java may use only")
expect_layer_fault(RefusesAnInternalHeaderInTheCommand cli/a.cpp ops/b.h ops/b.h "cli may use only public")
