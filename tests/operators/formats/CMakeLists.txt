sleet_suite(csv SOURCES csv_model.c)
sleet_suite(times)
sleet_suite(cell)

add_library(test_reading STATIC reading.c)
target_link_libraries(test_reading PUBLIC test_support)
if(TARGET sleet_json)
  sleet_suite(records LIBRARIES test_reading sleet::json)
endif()
