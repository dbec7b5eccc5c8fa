add_executable(print_stacks print_stacks.c)
target_link_libraries(print_stacks PRIVATE analyzer)
