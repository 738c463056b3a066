target_link_libraries(${target} PRIVATE ndops_small_models)
