add_library(lookup_support STATIC asking.c counting.c fake_store.c)
target_link_libraries(lookup_support PUBLIC test_support)

sleet_suite(lookup LIBRARIES lookup_support)
sleet_suite(batch_query LIBRARIES lookup_support)
sleet_suite(batch_query_model LIBRARIES lookup_support)
