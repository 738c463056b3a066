# The jar. Its typed op methods are generated from the registry by a program that uses the rest of it, so the order is:
# the hand-written classes, the JNI library, the native files, the generator, the class Ops, the jar.

find_package(Java 17 REQUIRED COMPONENTS Development)
# javac is usually a link into its JDK, which has the matching headers.
file(REAL_PATH "${Java_JAVAC_EXECUTABLE}" javac)
cmake_path(GET javac PARENT_PATH jdk_bin)
cmake_path(GET jdk_bin PARENT_PATH jdk)
find_path(NDOPS_JNI_DIR jni.h HINTS "${jdk}/include" REQUIRED)
find_path(NDOPS_JNI_MD_DIR jni_md.h HINTS "${NDOPS_JNI_DIR}/linux" REQUIRED)

set(pom "${CMAKE_CURRENT_SOURCE_DIR}/pom.xml")
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${pom}")
file(STRINGS "${pom}" pom_version REGEX "<version>${PROJECT_VERSION}</version>")
if(NOT pom_version)
  message(FATAL_ERROR "${pom} must have the project's version, ${PROJECT_VERSION}.")
endif()

set(work "${CMAKE_CURRENT_BINARY_DIR}")
set(java_dir "${PROJECT_BINARY_DIR}/java")
set(jar "${java_dir}/ndops.jar")
file(MAKE_DIRECTORY "${java_dir}" "${work}/include")

set(javac_flags --release 17 -encoding UTF-8 -g -parameters -proc:none -Xlint:all)
if(NDOPS_WERROR)
  list(APPEND javac_flags -Werror)
endif()

# Compiles the sources into a fresh folder, and touches <folder>.stamp.
function(ndops_javac folder)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;CLASS_PATH;FLAGS;DEPENDS;BYPRODUCTS")
  list(PREPEND arg_CLASS_PATH "${folder}")
  list(JOIN arg_CLASS_PATH ":" class_path)
  cmake_path(GET folder FILENAME name)
  add_custom_command(
    OUTPUT "${folder}.stamp"
    BYPRODUCTS ${arg_BYPRODUCTS}
    COMMAND "${CMAKE_COMMAND}" -E rm -rf "${folder}"
    COMMAND "${CMAKE_COMMAND}" -E make_directory "${folder}"
    COMMAND "${Java_JAVAC_EXECUTABLE}" -J-XX:TieredStopAtLevel=1 ${javac_flags} ${arg_FLAGS}
            -cp "${class_path}" -d "${folder}" ${arg_SOURCES}
    COMMAND "${CMAKE_COMMAND}" -E touch "${folder}.stamp"
    DEPENDS ${arg_SOURCES} ${arg_DEPENDS}
    COMMENT "Compiling Java: ${name}" VERBATIM)
endfunction()

file(GLOB_RECURSE main_sources CONFIGURE_DEPENDS src/main/java/*.java)
ndops_javac("${work}/core" SOURCES ${main_sources} FLAGS -h "${work}/include"
  BYPRODUCTS "${work}/include/io_ndops_Native.h")
add_custom_target(ndops_java_core DEPENDS "${work}/core.stamp")

file(GLOB jni_sources CONFIGURE_DEPENDS jni/*.cpp)
add_library(ndops_jni MODULE ${jni_sources})
add_dependencies(ndops_jni ndops_java_core)
target_link_libraries(ndops_jni PRIVATE ndops::ndops Threads::Threads)
target_include_directories(ndops_jni SYSTEM PRIVATE "${NDOPS_JNI_DIR}" "${NDOPS_JNI_MD_DIR}" "${work}/include")
# The JVM unloads a library with its class loader, but ndops may still hold this one's deleters.
target_link_options(ndops_jni PRIVATE
  "LINKER:--no-undefined" "LINKER:-z,nodelete" "LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/jni/exports.map")
set_target_properties(ndops_jni PROPERTIES
  LIBRARY_OUTPUT_DIRECTORY "${work}" BUILD_WITH_INSTALL_RPATH ON INSTALL_RPATH "$ORIGIN"
  LINK_DEPENDS "${CMAKE_CURRENT_SOURCE_DIR}/jni/exports.map")

file(GLOB_RECURSE generator_sources CONFIGURE_DEPENDS src/build/java/*.java)
ndops_javac("${work}/generator" SOURCES ${generator_sources} CLASS_PATH "${work}/core" DEPENDS "${work}/core.stamp")

set(resources "${work}/resources")
set(ops_source "${work}/generated/io/ndops/Ops.java")
add_custom_command(
  OUTPUT "${ops_source}"
  COMMAND "${CMAKE_COMMAND}" -E rm -rf "${resources}" "${work}/unpacked"
  COMMAND "${CMAKE_COMMAND}" -E copy_directory "${NDOPS_RUNTIME_DIR}/licenses" "${resources}/META-INF/licenses"
  COMMAND "${CMAKE_COMMAND}" -E copy "${pom}" "${resources}/META-INF/maven/io.ndops/ndops/pom.xml"
  COMMAND "${Java_JAVA_EXECUTABLE}" -cp "${work}/generator" io.ndops.build.StageLibraries
          "${NDOPS_RUNTIME_DIR}" "$<TARGET_FILE:ndops_jni>" "${resources}"
  COMMAND "${Java_JAVA_EXECUTABLE}" --enable-native-access=ALL-UNNAMED "-Dndops.native.dir=${work}/unpacked"
          -cp "${work}/generator:${work}/core:${resources}" io.ndops.build.GenerateOps "${ops_source}"
  DEPENDS "${work}/generator.stamp" "${NDOPS_RUNTIME_STAMP}" ndops_jni "${pom}"
  COMMENT "Generating the class Ops" VERBATIM)
ndops_javac("${work}/ops" SOURCES "${ops_source}" CLASS_PATH "${work}/core")

file(CONFIGURE OUTPUT "${work}/MANIFEST.MF" CONTENT [[
Automatic-Module-Name: io.ndops
Implementation-Title: ndops
Implementation-Version: @PROJECT_VERSION@
]])
add_custom_command(
  OUTPUT "${jar}"
  COMMAND "${Java_JAR_EXECUTABLE}" --create --file "${jar}" --manifest "${work}/MANIFEST.MF"
          -C "${work}/core" . -C "${work}/ops" . -C "${resources}" .
  DEPENDS "${work}/ops.stamp" "${work}/MANIFEST.MF"
  COMMENT "Packing ndops.jar" VERBATIM)
add_custom_target(ndops_jar ALL DEPENDS "${jar}")
add_dependencies(ndops_jar ndops_runtime ndops_jni)

# Parameters and results that a sentence already covers have no tags, so missing ones are allowed.
set(javadoc "${Java_JAVADOC_EXECUTABLE}" -quiet --release 17 -encoding UTF-8 -notimestamp -Xdoclint:all,-missing -Werror
  -windowtitle "ndops ${PROJECT_VERSION}" ${main_sources} "${ops_source}")
add_custom_target(ndops_java_docs
  COMMAND "${CMAKE_COMMAND}" -E rm -rf "${work}/javadoc"
  COMMAND ${javadoc} -d "${work}/javadoc"
  COMMAND "${Java_JAR_EXECUTABLE}" --create --file "${java_dir}/ndops-javadoc.jar" -C "${work}/javadoc" .
  COMMAND "${Java_JAR_EXECUTABLE}" --create --file "${java_dir}/ndops-sources.jar"
          -C "${CMAKE_CURRENT_SOURCE_DIR}/src/main/java" . -C "${work}/generated" .
  COMMENT "Packing ndops-javadoc.jar and ndops-sources.jar" VERBATIM)
add_dependencies(ndops_java_docs ndops_jar)

# A target, built by default, for classes that use the jar.
function(ndops_java_program target folder)
  ndops_javac("${folder}" ${ARGN} CLASS_PATH "${jar}" DEPENDS "${jar}")
  add_custom_target(${target} ALL DEPENDS "${folder}.stamp")
  add_dependencies(${target} ndops_jar)
endfunction()

if(NDOPS_BUILD_EXAMPLES)
  ndops_java_program(ndops_java_example "${java_dir}/example"
    SOURCES "${PROJECT_SOURCE_DIR}/examples/java/Example.java")
endif()
if(NDOPS_BUILD_BENCH)
  ndops_java_program(ndops_java_bench "${java_dir}/bench" SOURCES "${PROJECT_SOURCE_DIR}/bench/java/Bench.java")
endif()
if(NDOPS_BUILD_TESTS)
  include(tests.cmake)
endif()
