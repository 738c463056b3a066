target_link_libraries(${target} PRIVATE ndops_test_op_libraries ndops_small_models)

if(NDOPS_SANITIZERS MATCHES thread)
  # ThreadSanitizer must own malloc, can't follow a fork, and takes many times the memory.
  list(FILTER sources EXCLUDE REGEX "/threads_test.cpp$")
  set_source_files_properties(${sources} PROPERTIES HEADER_FILE_ONLY ON)
  return()
endif()

# A library, so that it can also be preloaded into the command.
add_library(failing_disk SHARED faults/failing_disk.c)
target_compile_options(failing_disk PRIVATE -fno-sanitize=all)
target_link_libraries(${target} PRIVATE failing_disk PkgConfig::NDOPS_LibZip PkgConfig::NDOPS_Zlib)
target_compile_definitions(${target} PRIVATE FAILING_DISK="$<TARGET_FILE:failing_disk>")

# malloc is called before a sanitizer has set itself up.
set_source_files_properties(faults/failing_heap.cpp PROPERTIES COMPILE_OPTIONS "-O2;-fno-sanitize=all;-fno-builtin")
if(NDOPS_SANITIZERS MATCHES address)
  target_compile_definitions(${target} PRIVATE HEAP_IS_SANITIZED)
endif()
