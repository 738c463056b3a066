# A JVM for each test class, so that one's memory and threads don't count in another's.

find_file(NDOPS_JUNIT_JAR junit-platform-console-standalone.jar PATHS /usr/share/java /usr/local/share/java REQUIRED)

file(GLOB_RECURSE test_sources CONFIGURE_DEPENDS src/test/java/*.java)
# The manifests of Debian's jars name jars that needn't exist, which is all that the path check would find.
ndops_java_program(ndops_java_tests "${work}/tests" SOURCES ${test_sources}
  CLASS_PATH "${NDOPS_JUNIT_JAR}" "${work}/generator" FLAGS -Xlint:-path)

set(test_dir "${work}/test-files")
file(MAKE_DIRECTORY "${test_dir}")
set(test_jvm "${Java_JAVA_EXECUTABLE}" -Xcheck:jni -ea --enable-native-access=ALL-UNNAMED
  "-Dndops.native.dir=${work}/unpacked" "-Dndops.test.jar=${jar}" "-Dndops.test.docs=${PROJECT_SOURCE_DIR}/docs"
  "-Dndops.test.models=${NDOPS_SMALL_MODELS}")
add_dependencies(ndops_java_tests ndops_small_model_files)
if(TARGET smoothstep_ops)
  list(APPEND test_jvm "-Dndops.test.smoothstep=$<TARGET_FILE:smoothstep_ops>")
  add_dependencies(ndops_java_tests smoothstep_ops)
endif()

function(ndops_java_test name)
  add_test(NAME java.${name} COMMAND ${ARGN} WORKING_DIRECTORY "${test_dir}")
  # -Xcheck:jni only prints most of what it finds.
  set_tests_properties(java.${name} PROPERTIES LABELS java TIMEOUT 600
    FAIL_REGULAR_EXPRESSION "in native method;WARNING: JNI;Warning: Calling other JNI;Warning: SIG[A-Z]+ handler")
endfunction()

foreach(source IN LISTS test_sources)
  if(source MATCHES "/src/test/java/(.*/([A-Za-z]+)Test)\\.java$")
    set(name "${CMAKE_MATCH_2}")
    string(REPLACE "/" "." class "${CMAKE_MATCH_1}")
    ndops_java_test(${name} ${test_jvm} -cp "${jar}:${work}/tests:${work}/generator:${NDOPS_JUNIT_JAR}"
      org.junit.platform.console.ConsoleLauncher --select-class ${class} --include-engine junit-jupiter
      --fail-if-no-tests --disable-banner --disable-ansi-colors --details-theme ascii)
  endif()
endforeach()

ndops_java_test(Javadoc ${javadoc} -d "${test_dir}/javadoc")

if(NDOPS_BUILD_EXAMPLES)
  ndops_java_test(Example ${test_jvm} -cp "${jar}:${java_dir}/example" Example "${PROJECT_BINARY_DIR}/tests_cpu/demo")
  set_tests_properties(java.Example PROPERTIES FIXTURES_REQUIRED digits_demo)
endif()
