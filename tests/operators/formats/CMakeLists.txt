add_library(test_reading STATIC reading.c)
target_link_libraries(test_reading PUBLIC test_support)

sleet_suite(csv SOURCES csv_model.c)
sleet_other_suites(LIBRARIES test_reading)
