# The tests of the CUDA back end. In ctest, `cuda.*` use the real plug-in and are skipped without a GPU, `emulated.*`
# are the same tests on the emulator, and `plugin.*` check what the real plug-in does without a GPU.

add_subdirectory(emulator)

find_package(GTest REQUIRED)
include(GoogleTest)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
set(arrays "${PROJECT_SOURCE_DIR}/tests_cpu/cpu/arrays.cpp")
add_executable(cuda_tests ${sources} "${arrays}" "${PROJECT_SOURCE_DIR}/tests_cpu/registry/cases.cpp"
  "${PROJECT_SOURCE_DIR}/tests_cpu/registry/factorisations.cpp")
target_link_libraries(cuda_tests PRIVATE ndops_test_support ndops::testing GTest::gtest_main)
# Optimising GoogleTest's macros takes far longer than running them, but these two files touch every element.
target_compile_options(cuda_tests PRIVATE -O0)
set_source_files_properties("${arrays}" device_test.cpp PROPERTIES COMPILE_OPTIONS -O2)

gtest_discover_tests(cuda_tests
  TEST_PREFIX cuda. DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 120 PROPERTIES LABELS cuda TIMEOUT 600)

function(add_emulated_test name filter)
  add_test(NAME emulated.${name} COMMAND cuda_tests --gtest_brief=1 "--gtest_filter=${filter}")
  set_tests_properties(emulated.${name} PROPERTIES LABELS emulated TIMEOUT 600
    ENVIRONMENT "NDOPS_CUDA_PLUGIN=$<TARGET_FILE:ndops_cuda_emulated>;NDOPS_REQUIRE_CUDA=1;${ARGN}")
endfunction()

set(layers Matmul.*:Windows.*:Normalization.*:FusedLayers.*)
set(runtime Runtime.*:Graphs.*:Replay.*)
add_emulated_test(Registry Registry.*)
add_emulated_test(Layers ${layers})
add_emulated_test(Runtime ${runtime})
add_emulated_test(Fusion Fusion.* NDOPS_EMULATOR_NVRTC=1)
# Everything else, so that a new suite can't be left out.
add_emulated_test(Kernels -Registry.*:Fusion.*:${layers}:${runtime})
add_emulated_test(Fallbacks ${layers} NDOPS_EMULATOR_REFUSE=1)

if(TARGET ndops_gpu_bench)
  add_test(NAME emulated.EveryBenchmarkRowRuns COMMAND ndops_gpu_bench --small)
  set_tests_properties(emulated.EveryBenchmarkRowRuns PROPERTIES LABELS emulated
    ENVIRONMENT "NDOPS_CUDA_PLUGIN=$<TARGET_FILE:ndops_cuda_emulated>" PASS_REGULAR_EXPRESSION "add 4x4")
endif()

foreach(name EveryOpRunsOnCuda InfoSaysThatTheDriverIsMissing AMissingPluginIsNamed AForeignPluginIsRefused
             OnlyTheEntryPointIsExported CpuWorkNeverLoadsIt)
  add_test(NAME plugin.${name} COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/plugin_test.sh" ${name}
    $<TARGET_FILE:ndops_cli> $<TARGET_FILE:ndops_cuda> $<TARGET_FILE:ndops> $<TARGET_FILE:graph_tests>)
  set_tests_properties(plugin.${name} PROPERTIES LABELS plugin SKIP_RETURN_CODE 77 TIMEOUT 600)
endforeach()
