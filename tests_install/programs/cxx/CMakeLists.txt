enable_language(CXX)

add_executable(early_ops early_ops.cpp)
target_link_libraries(early_ops PRIVATE ${LIBRARY})
