# ndops_python assembles the package in <build>/python/ndops, where it uses the build's own libndops.
# The install component `python` is the wheel's contents; ndops_python_wheel builds all that it needs.

find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
execute_process(
  COMMAND "${Python_EXECUTABLE}" -c "import nanobind, numpy; print(nanobind.cmake_dir())"
  OUTPUT_VARIABLE nanobind_DIR OUTPUT_STRIP_TRAILING_WHITESPACE RESULT_VARIABLE status ERROR_QUIET)
if(NOT status EQUAL 0)
  message(FATAL_ERROR "${Python_EXECUTABLE} lacks nanobind or NumPy. tools/python_env.sh prints the path of an "
                      "interpreter that has them; pass that as -DPython_EXECUTABLE.")
endif()
find_package(nanobind 3.1 CONFIG REQUIRED)

set(root "${PROJECT_BINARY_DIR}/python")
set(package "${root}/ndops")
# pip provides the build's requirements through PYTHONPATH.
string(JOIN ":" search_path "${root}" $ENV{PYTHONPATH})
# -P keeps the sources, which lie beside the scripts, from hiding the built package.
set(python "${CMAKE_COMMAND}" -E env "PYTHONPATH=${search_path}" PYTHONDONTWRITEBYTECODE=1 "${Python_EXECUTABLE}" -P)

file(GLOB sources CONFIGURE_DEPENDS native/*.cpp)
nanobind_add_module(ndops_python_native NB_STATIC NOMINSIZE NB_SUPPRESS_WARNINGS NB_DOMAIN ndops ${sources})
target_link_libraries(ndops_python_native PRIVATE ndops::ndops)
# For the layout of DLPack's tensors.
target_include_directories(ndops_python_native PRIVATE "${PROJECT_SOURCE_DIR}")
# An operator's call is so short that a jump through the PLT shows in it.
target_compile_options(ndops_python_native PRIVATE -fno-plt)
# The project's warnings are for the project's code.
target_compile_options(nanobind-static PRIVATE -w)
set_target_properties(ndops_python_native PROPERTIES
  OUTPUT_NAME _native LIBRARY_OUTPUT_DIRECTORY "$<1:${package}>" INSTALL_RPATH "$ORIGIN/lib" BUILD_WITH_INSTALL_RPATH ON)
# The link lets it have the wheel's run path from the start; CMake would pad another with an empty entry.
add_custom_command(TARGET ndops_python_native POST_BUILD
  COMMAND "${CMAKE_COMMAND}" -E create_symlink $<TARGET_FILE_DIR:ndops> "${package}/lib" VERBATIM)

file(GLOB modules CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}" ndops/*.py ndops/*.pyi ndops/py.typed)
set(package_files "")
foreach(module IN LISTS modules)
  add_custom_command(
    OUTPUT "${root}/${module}"
    COMMAND "${CMAKE_COMMAND}" -E copy "${CMAKE_CURRENT_SOURCE_DIR}/${module}" "${root}/${module}"
    DEPENDS "${module}" VERBATIM)
  list(APPEND package_files "${root}/${module}")
endforeach()

add_custom_command(
  OUTPUT "${package}/ops.pyi"
  COMMAND ${python} "${CMAKE_CURRENT_SOURCE_DIR}/write_ops_stub.py" "${package}/ops.pyi"
  DEPENDS write_ops_stub.py ${package_files} ndops_python_native ndops
  COMMENT "Writing the type stubs of ndops.ops" VERBATIM)
add_custom_target(ndops_python ALL DEPENDS "${package}/ops.pyi")

set(notices "${CMAKE_CURRENT_BINARY_DIR}/licenses")
add_custom_target(ndops_python_wheel
  COMMAND ${python} "${CMAKE_CURRENT_SOURCE_DIR}/copy_nanobind_notices.py" "${notices}" VERBATIM)
add_dependencies(ndops_python_wheel ndops_python ndops_runtime)

set(wheel_only COMPONENT python EXCLUDE_FROM_ALL)
install(TARGETS ndops_python_native LIBRARY DESTINATION ndops ${wheel_only})
install(FILES ${package_files} "${package}/ops.pyi" DESTINATION ndops ${wheel_only})
install(DIRECTORY "${NDOPS_RUNTIME_DIR}/" "${notices}" DESTINATION ndops/lib USE_SOURCE_PERMISSIONS ${wheel_only})

if(NOT NDOPS_BUILD_TESTS)
  return()
endif()

add_dependencies(ndops_python ndops_small_model_files)
set(environment "NDOPS_SMALL_MODELS=${NDOPS_SMALL_MODELS}")
if(TARGET smoothstep_ops)
  add_dependencies(ndops_python smoothstep_ops)
  list(APPEND environment "NDOPS_SMOOTHSTEP_LIBRARY=$<TARGET_FILE:smoothstep_ops>")
endif()
file(GLOB tests CONFIGURE_DEPENDS tests/test_*.py)
foreach(test IN LISTS tests)
  string(REGEX REPLACE ".*/test_(.*)\\.py$" "python.\\1" name "${test}")
  add_test(NAME ${name} COMMAND ${python} -m pytest --quiet "${test}")
  set_tests_properties(${name} PROPERTIES LABELS python TIMEOUT 600 ENVIRONMENT "${environment}")
endforeach()

if(NDOPS_BUILD_EXAMPLES)
  add_test(NAME python.example
    COMMAND ${python} "${PROJECT_SOURCE_DIR}/examples/python/quickstart.py" "${PROJECT_BINARY_DIR}/tests_cpu/demo")
  set_tests_properties(python.example PROPERTIES LABELS python TIMEOUT 600 FIXTURES_REQUIRED digits_demo)
endif()
