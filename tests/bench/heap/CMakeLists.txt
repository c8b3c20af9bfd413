add_executable(heap heap.c)
target_link_libraries(heap PRIVATE sleet)
