add_executable(digits digits/digits.cpp)
target_link_libraries(digits PRIVATE ndops::ndops)

add_executable(quickstart quickstart.cpp)
target_link_libraries(quickstart PRIVATE ndops::ndops)

add_executable(lenet lenet.cpp)
target_link_libraries(lenet PRIVATE ndops::ndops)

add_executable(merge_csv merge_csv/merge_csv.cpp)
target_link_libraries(merge_csv PRIVATE ndops::ndops)

add_executable(reverse reverse.cpp)
target_link_libraries(reverse PRIVATE ndops::ndops)

add_executable(custom_op custom_op.cpp)
target_link_libraries(custom_op PRIVATE ndops::ndops)

if(NDOPS_HAS_CUDA)
  add_executable(custom_kernel custom_kernel.cu)
  target_link_libraries(custom_kernel PRIVATE ndops::ndops)
  target_compile_options(custom_kernel PRIVATE --expt-relaxed-constexpr)
endif()

add_subdirectory(op_library)
add_subdirectory(c)
