if(NOT TARGET sleet_influx)
  return()
endif()

add_library(influx_support STATIC influx_servers.c)
target_link_libraries(influx_support PUBLIC test_support sleet::influx)

sleet_suite(influx_servers LIBRARIES influx_support)
sleet_suite(influx_answers LIBRARIES influx_support)
