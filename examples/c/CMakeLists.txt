add_executable(c_example example.c)
target_link_libraries(c_example PRIVATE ndops::ndops)
set_target_properties(c_example PROPERTIES C_STANDARD 99 C_STANDARD_REQUIRED ON C_EXTENSIONS OFF)
target_compile_options(c_example PRIVATE -Wall -Wextra -pedantic-errors $<$<BOOL:${NDOPS_WERROR}>:-Werror>)
