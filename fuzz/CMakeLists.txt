# ndops_fuzz, one libFuzzer program for all parsers. It is built only on request.

add_library(ndops_fuzz_targets OBJECT data_targets.cpp main.cpp model_targets.cpp mutators.cpp)
target_include_directories(ndops_fuzz_targets PRIVATE "${PROJECT_SOURCE_DIR}" "${PROJECT_SOURCE_DIR}/include")
target_include_directories(ndops_fuzz_targets SYSTEM PRIVATE "${ndops_generated}")
target_link_libraries(ndops_fuzz_targets
  PUBLIC flatbuffers::flatbuffers PkgConfig::NDOPS_LibZip PkgConfig::NDOPS_XxHash PkgConfig::NDOPS_Zlib)
add_dependencies(ndops_fuzz_targets ndops_graph)  # for the generated headers

if(NDOPS_SANITIZERS MATCHES address AND CMAKE_CXX_COMPILER_ID STREQUAL "Clang")
  add_executable(ndops_fuzz EXCLUDE_FROM_ALL)
  target_link_libraries(ndops_fuzz PRIVATE ndops_fuzz_targets ${ndops_layers})
  target_link_options(ndops_fuzz PRIVATE -fsanitize=fuzzer)
  # Its copy of FlatBuffers' inline functions also serves the SameDiff reader, whose files needn't be aligned.
  set_source_files_properties(mutators.cpp PROPERTIES COMPILE_OPTIONS -fno-sanitize=alignment)
  return()
endif()

# A sanitized library takes too long to build for CI. So in any other build only the parsers, and the allocators whose
# caches would hide their faults, are compiled again, and are linked with the library's other objects.
set(parsers
  "array/(allocator|mapped_file|npy|npz|pool)"
  "data/(idx_file|stored_samples|csv/[a-z_]+)"
  "graph/(ndg_reader|program|onnx/[a-z_/]+|samediff/[a-z_]+)"
  "train/(checkpoint|stored_[a-z_]+|table_description)")
list(JOIN parsers "|" parsers)
set(sanitizers -fsanitize=address,undefined -fno-sanitize-recover=all)
set(launcher "${CMAKE_CURRENT_SOURCE_DIR}/with_clang.sh")

add_library(ndops_fuzzed_parsers OBJECT EXCLUDE_FROM_ALL)
add_executable(ndops_fuzz EXCLUDE_FROM_ALL $<TARGET_OBJECTS:ndops_fuzzed_parsers>)
foreach(layer IN LISTS ndops_layers)
  get_target_property(sources ${layer} SOURCES)
  list(FILTER sources INCLUDE REGEX "/(${parsers})\\.cpp$")
  target_sources(ndops_fuzzed_parsers PRIVATE ${sources})
  foreach(source IN LISTS sources)
    get_source_file_property(options "${source}" DIRECTORY "${PROJECT_SOURCE_DIR}" COMPILE_OPTIONS)
    if(options MATCHES sanitize)
      set_source_files_properties("${source}" PROPERTIES COMPILE_OPTIONS "${options}")
    endif()
  endforeach()
  if(sources)
    target_include_directories(ndops_fuzzed_parsers PRIVATE $<TARGET_PROPERTY:${layer},INCLUDE_DIRECTORIES>)
  endif()
  target_link_libraries(ndops_fuzz PRIVATE "$<FILTER:$<TARGET_OBJECTS:${layer}>,EXCLUDE,/(${parsers})\\.cpp\\.o$>")
  add_dependencies(ndops_fuzz ${layer})
endforeach()
add_dependencies(ndops_fuzzed_parsers ndops_array ndops_graph)
target_compile_options(ndops_fuzzed_parsers PRIVATE -O1 -gline-tables-only -w ${sanitizers} -fsanitize=fuzzer-no-link)
set_target_properties(ndops_fuzzed_parsers PROPERTIES CXX_COMPILER_LAUNCHER "${launcher}" EXPORT_COMPILE_COMMANDS OFF)

target_link_libraries(ndops_fuzz PRIVATE ndops_fuzz_targets ${ndops_dependencies})
target_link_options(ndops_fuzz PRIVATE ${sanitizers} -fsanitize=fuzzer)
set_target_properties(ndops_fuzz PROPERTIES CXX_LINKER_LAUNCHER "${launcher}")
