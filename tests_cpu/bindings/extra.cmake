target_link_libraries(${target} PRIVATE ndops_test_op_libraries ndops_small_models)

set(here "${CMAKE_CURRENT_LIST_DIR}")
add_test(NAME bindings.TheExportedCSymbolsAreTheListedOnes
  COMMAND "${here}/check_symbols.sh" $<TARGET_FILE:ndops> "${PROJECT_SOURCE_DIR}")
set_tests_properties(bindings.TheExportedCSymbolsAreTheListedOnes PROPERTIES LABELS bindings)

if(TARGET c_example)
  add_test(NAME bindings.TheCExampleCallsAnOpAndRunsTheDemosGraph
    COMMAND "${here}/check_example.sh" $<TARGET_FILE:c_example> "${PROJECT_BINARY_DIR}/tests_cpu/demo")
  set_tests_properties(bindings.TheCExampleCallsAnOpAndRunsTheDemosGraph PROPERTIES
    LABELS bindings FIXTURES_REQUIRED digits_demo)
  add_test(NAME bindings.CTrainsResumesInANewProcessAndFineTunes
    COMMAND "${here}/check_training.sh" $<TARGET_FILE:c_train>)
  set_tests_properties(bindings.CTrainsResumesInANewProcessAndFineTunes PROPERTIES LABELS bindings)
endif()

# The tests of misuse walk the same list, so they can't miss a function.
set(symbols "${PROJECT_SOURCE_DIR}/bindings/c/symbols.txt")
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${symbols}")
file(STRINGS "${symbols}" functions)
list(JOIN functions ")\nNDOPS_FUNCTION(" functions)
file(CONFIGURE OUTPUT "${CMAKE_CURRENT_BINARY_DIR}/generated/c_functions.inc" CONTENT "NDOPS_FUNCTION(${functions})\n")
target_include_directories(${target} PRIVATE "${CMAKE_CURRENT_BINARY_DIR}/generated")
