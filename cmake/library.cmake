# libndops. Each layer is an object library of every source in its folder, so a new op edits no list.

function(ndops_public_headers target)
  target_include_directories(${target} INTERFACE "$<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>")
  # CMake refuses a C++ feature in a project that has only C.
  target_compile_features(${target} INTERFACE "$<$<BOOL:$<CXX_COMPILER_ID>>:cxx_std_20>")
endfunction()

add_library(ndops SHARED)
add_library(ndops::ndops ALIAS ndops)
ndops_public_headers(ndops)
# Once installed it keeps its run path to OpenBLAS's OpenMP build, whichever build the system prefers. It has that
# path from the start, because CMake would leave room for a change with an empty entry, which means the working folder.
set_target_properties(ndops PROPERTIES
  VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR} INSTALL_RPATH_USE_LINK_PATH ON BUILD_WITH_INSTALL_RPATH ON
  LINK_DEPENDS "${PROJECT_SOURCE_DIR}/cmake/exports.map")
target_link_options(ndops PRIVATE "LINKER:--version-script=${PROJECT_SOURCE_DIR}/cmake/exports.map")
# Calls inside the library needn't go through the symbol table.
target_link_options(ndops PRIVATE "LINKER:-Bsymbolic-functions")
if(NOT NDOPS_SANITIZERS)  # Clang puts a sanitizer's runtime in the program
  target_link_options(ndops PRIVATE "LINKER:--no-undefined")
endif()

set(ndops_layers "")
set(ndops_dependencies "")
function(ndops_layer folder)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS "${PROJECT_SOURCE_DIR}/${folder}/*.cpp")
  list(FILTER sources EXCLUDE REGEX "/blas/cuda/[^/]*$")  # the plug-in's half
  string(MAKE_C_IDENTIFIER ndops_${folder} target)
  add_library(${target} OBJECT ${sources})
  target_include_directories(${target} PRIVATE "${PROJECT_SOURCE_DIR}" "${PROJECT_SOURCE_DIR}/include")
  target_compile_options(${target} PRIVATE -fno-semantic-interposition)
  target_link_libraries(${target} PRIVATE ${ARGN})
  set_target_properties(${target} PROPERTIES POSITION_INDEPENDENT_CODE ON VISIBILITY_INLINES_HIDDEN ON)
  # Clang takes a function's visibility from the namespace block of its definition, and so would hide the whole API.
  # There exports.map alone decides.
  if(NOT CMAKE_CXX_COMPILER_ID MATCHES Clang)
    set_target_properties(${target} PROPERTIES CXX_VISIBILITY_PRESET hidden)
  endif()
  target_link_libraries(ndops PRIVATE ${target})
  set(ndops_layers ${ndops_layers} ${target} PARENT_SCOPE)
  set(ndops_dependencies ${ndops_dependencies} ${ARGN} PARENT_SCOPE)
endfunction()

ndops_layer(array OpenMP::OpenMP_CXX Threads::Threads fmt::fmt PkgConfig::NDOPS_LibZip ${CMAKE_DL_LIBS})
ndops_layer(ops)
ndops_layer(blas OpenMP::OpenMP_CXX PkgConfig::NDOPS_OpenBLAS)
ndops_layer(cpu PkgConfig::NDOPS_Highway)
ndops_layer(graph flatbuffers::flatbuffers PkgConfig::NDOPS_XxHash PkgConfig::NDOPS_Protobuf)
ndops_layer(data Threads::Threads PkgConfig::NDOPS_Zlib PkgConfig::NDOPS_Utf8proc)
ndops_layer(train fmt::fmt nlohmann_json::nlohmann_json)
ndops_layer(bindings/c)

# The fuzzers steer by what their input reaches in the layers that read files.
if(NDOPS_SANITIZERS MATCHES address AND CMAKE_CXX_COMPILER_ID STREQUAL "Clang")
  foreach(layer array graph data train)
    target_compile_options(ndops_${layer} PRIVATE -fsanitize=fuzzer-no-link)
  endforeach()
endif()

target_link_libraries(ndops_data PRIVATE FastFloat::fast_float)  # only headers, so a static ndops needs none of it
set_source_files_properties(array/version.cpp PROPERTIES COMPILE_DEFINITIONS NDOPS_VERSION="${PROJECT_VERSION}")

# The two math flags let loops vectorise and change no result. Without contraction, a loop's vector body and its
# scalar tail round alike.
target_compile_options(ndops_cpu PRIVATE
  $<$<NOT:$<CONFIG:Debug>>:-O3> -fopenmp-simd -fno-math-errno -fno-trapping-math -ffp-contract=off)
set_source_files_properties(data/convert.cpp data/stored_samples.cpp data/standardization.cpp PROPERTIES
  COMPILE_OPTIONS "$<$<NOT:$<CONFIG:Debug>>:-O3>;-ffp-contract=off")
# On x86, GCC interleaves independent vector computations only if it is asked to.
set_source_files_properties(cpu/attention.cpp cpu/softmax.cpp cpu/unary_rows.cpp PROPERTIES
  COMPILE_OPTIONS "$<$<CXX_COMPILER_ID:GNU>:-fschedule-insns;-fsched-pressure>")
target_compile_definitions(ndops_cpu PRIVATE "HWY_DISABLED_TARGETS=(HWY_SSSE3|HWY_SSE4|HWY_AVX3_DL)")
# Highway's baseline on x86 is scalar. The compiler vectorises plain loops by itself, but not register tiles.
foreach(name across_groups attention block_product depthwise direct_convolution epilogue input_gradient panels
    thin_products winograd)
  set_property(SOURCE cpu/${name}.cpp APPEND PROPERTY
    COMPILE_OPTIONS -UHWY_DISABLED_TARGETS "-DHWY_DISABLED_TARGETS=(HWY_SSE4|HWY_AVX3_DL)")
endforeach()
target_include_directories(ndops_cpu SYSTEM PRIVATE "${NDOPS_RANDOM123_DIR}")

set(ndops_generated "${PROJECT_BINARY_DIR}/generated")
add_custom_command(
  OUTPUT "${ndops_generated}/ndg_generated.h"
  COMMAND "${NDOPS_FLATC}" --cpp --scoped-enums -o "${ndops_generated}" "${PROJECT_SOURCE_DIR}/graph/ndg.fbs"
  DEPENDS "${PROJECT_SOURCE_DIR}/graph/ndg.fbs")
target_sources(ndops_graph PRIVATE "${ndops_generated}/ndg_generated.h")
target_include_directories(ndops_graph SYSTEM PRIVATE "${ndops_generated}")
include(cmake/onnx_schema.cmake)
include(cmake/samediff_schema.cmake)

# A plug-in uses the library's internal headers, so the two must have been built from the same ones.
file(GLOB_RECURSE ndops_shared_headers CONFIGURE_DEPENDS
  "${PROJECT_SOURCE_DIR}/include/ndops/array/*.h" "${PROJECT_SOURCE_DIR}/include/ndops/ops/*.h"
  "${PROJECT_SOURCE_DIR}/ops/*.h" "${PROJECT_SOURCE_DIR}/array/array_access.h"
  "${PROJECT_SOURCE_DIR}/array/upload_channel.h")
add_custom_command(
  OUTPUT "${ndops_generated}/ndops_build_id.h"
  COMMAND "${CMAKE_COMMAND}" "-DVERSION=${PROJECT_VERSION}" "-DHEADERS=${ndops_shared_headers}"
          "-DOUTPUT=${ndops_generated}/ndops_build_id.h" -P "${PROJECT_SOURCE_DIR}/cmake/write_build_id.cmake"
  DEPENDS ${ndops_shared_headers} "${PROJECT_SOURCE_DIR}/cmake/write_build_id.cmake"
  VERBATIM)
target_sources(ndops_array PRIVATE "${ndops_generated}/ndops_build_id.h")
set_source_files_properties(array/plugin.cpp PROPERTIES INCLUDE_DIRECTORIES "${ndops_generated}")
