if(NOT TARGET sleet_sqlite OR NOT TARGET sleet_postgres)
  return()
endif()

add_library(database_support STATIC databases.c)
target_link_libraries(database_support PUBLIC lookup_support sleet::sqlite sleet::postgres)

sleet_suite(database_stores LIBRARIES database_support)
if(TARGET sleet_redis)
  sleet_suite(store_outages LIBRARIES database_support sleet::redis)
endif()

add_executable(sink_job sink_job.c)
target_link_libraries(sink_job PRIVATE database_support)
set_target_properties(sink_job PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/suites)

sleet_suite(database_sinks LIBRARIES database_support)
sleet_suite(database_tables LIBRARIES database_support)
sleet_suite(database_changes LIBRARIES database_support)
sleet_suite(pgbouncer LIBRARIES database_support)
sleet_suite(sink_kills LIBRARIES database_support NEEDS sink_job)
target_compile_definitions(sink_kills_test PRIVATE SINK_JOB="$<TARGET_FILE:sink_job>")
