# The code blocks of the README and the manual are written to samples/, from where the tests include or run them.
file(GLOB pages CONFIGURE_DEPENDS "${PROJECT_SOURCE_DIR}/docs/*.md")
set(extractor "${PROJECT_SOURCE_DIR}/tools/doc_samples.py")
set(extracted "${CMAKE_CURRENT_BINARY_DIR}/docs")
add_custom_command(
  OUTPUT "${extracted}/samples.stamp"
  COMMAND "${extractor}" "${extracted}"
  COMMAND "${CMAKE_COMMAND}" -E touch "${extracted}/samples.stamp"
  DEPENDS "${extractor}" "${PROJECT_SOURCE_DIR}/README.md" ${pages}
  COMMENT "Extracting the manual's samples" VERBATIM)
add_custom_target(ndops_doc_samples DEPENDS "${extracted}/samples.stamp")
set_source_files_properties(docs/cpp_test.cpp docs/c_sample.c PROPERTIES OBJECT_DEPENDS "${extracted}/samples.stamp")

add_executable(docs_c_sample docs/c_sample.c)
set_target_properties(docs_c_sample PROPERTIES C_STANDARD 99 C_STANDARD_REQUIRED ON C_EXTENSIONS OFF)
target_compile_options(docs_c_sample PRIVATE -Wall -Wextra -pedantic-errors $<$<BOOL:${NDOPS_WERROR}>:-Werror>)
target_link_libraries(docs_c_sample PRIVATE ndops::ndops)
foreach(program IN ITEMS ${target} docs_c_sample)
  add_dependencies(${program} ndops_doc_samples)
  target_include_directories(${program} PRIVATE "${extracted}/samples")
endforeach()

add_dependencies(${target} docs_c_sample)
target_link_libraries(${target} PRIVATE ndops_small_models)
target_compile_definitions(${target} PRIVATE SAMPLES="${extracted}/samples" C_SAMPLE="$<TARGET_FILE:docs_c_sample>")
if(TARGET ndops_mpi AND MPIEXEC_EXECUTABLE)
  add_dependencies(${target} ndops_mpi)
  target_compile_definitions(${target} PRIVATE HAS_MPI)
endif()

if(TARGET quickstart)
  add_test(NAME docs.TheCppQuickstartRunsTheDemosGraph COMMAND quickstart "${CMAKE_CURRENT_BINARY_DIR}/demo")
  set_tests_properties(docs.TheCppQuickstartRunsTheDemosGraph PROPERTIES LABELS docs FIXTURES_REQUIRED digits_demo)
endif()

foreach(name IN ITEMS Pages SamplesThatAreNotRun)
  add_test(NAME docs.${name} COMMAND "${CMAKE_CURRENT_LIST_DIR}/pages_test.py" --verbose ${name})
  set_tests_properties(docs.${name} PROPERTIES LABELS docs SKIP_REGULAR_EXPRESSION "OK \\(skipped"
    ENVIRONMENT "PYTHONPATH=${PROJECT_SOURCE_DIR}/tools;PYTHONDONTWRITEBYTECODE=1")
endforeach()
