if(NOT TARGET sleet_sqlite OR NOT TARGET sleet_postgres)
  return()
endif()

add_library(database_support STATIC databases.c)
target_link_libraries(database_support PUBLIC lookup_support sleet::sqlite sleet::postgres)

sleet_suite(database_stores LIBRARIES database_support)
if(TARGET sleet_redis)
  sleet_suite(store_outages LIBRARIES database_support sleet::redis)
endif()
