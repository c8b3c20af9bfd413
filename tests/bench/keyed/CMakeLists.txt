add_executable(keyed_bench keyed_bench.c by_hand.c on_sleet.c)
target_link_libraries(keyed_bench PRIVATE sleet)
