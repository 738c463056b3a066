target_link_libraries(${target} PRIVATE ndops_test_op_libraries ndops_small_models)

if(TARGET digits AND TARGET ndops_cli)
  add_test(NAME cli.Examples.TheDigitsDemoTrainsAndTheSavedGraphAgrees
    COMMAND "${PROJECT_SOURCE_DIR}/examples/digits/demo.sh" "${PROJECT_BINARY_DIR}" "${CMAKE_CURRENT_BINARY_DIR}/demo")
  # Other languages' examples run the graph that it leaves.
  set_tests_properties(cli.Examples.TheDigitsDemoTrainsAndTheSavedGraphAgrees PROPERTIES
    LABELS cli TIMEOUT 600 FIXTURES_SETUP digits_demo)
endif()

if(TARGET merge_csv)
  add_test(NAME cli.Examples.TwoCsvFilesAndALabelFileTrainAModel
    COMMAND merge_csv "${PROJECT_SOURCE_DIR}/examples/merge_csv" machines.ndg)
  add_test(NAME cli.Examples.AnEncoderDecoderReversesUnseenSequences COMMAND reverse)
  set_tests_properties(cli.Examples.TwoCsvFilesAndALabelFileTrainAModel
    cli.Examples.AnEncoderDecoderReversesUnseenSequences PROPERTIES LABELS cli TIMEOUT 600)
endif()

if(TARGET custom_op)
  add_test(NAME cli.Examples.OpsDeclaredOutsideTheLibraryRun COMMAND custom_op)
  # my_gate(1), the cube roots, and their first slope.
  set_tests_properties(cli.Examples.OpsDeclaredOutsideTheLibraryRun PROPERTIES
    LABELS cli PASS_REGULAR_EXPRESSION "0\\.8807.*1\\.0, 2\\.0, 3\\.0.*0\\.3333")
endif()

add_test(NAME cli.TheOpReferenceIsCurrent
  COMMAND "${PROJECT_SOURCE_DIR}/tools/make_op_docs.py" --check $<TARGET_FILE:ndops_cli>)
set_tests_properties(cli.TheOpReferenceIsCurrent PROPERTIES LABELS cli)
