if(NOT TARGET sleet_mqtt OR NOT TARGET sleet_sqlite)
  return()
endif()

add_executable(plant_job plant_job.c)
target_link_libraries(plant_job PRIVATE sleet::mqtt)
set_target_properties(plant_job PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

add_library(live_job STATIC live_job.c)
target_link_libraries(live_job PUBLIC live_broker ingest_support)
target_compile_definitions(live_job PRIVATE PLANT_JOB="$<TARGET_FILE:plant_job>")

sleet_suite(default_state LIBRARIES live_job NEEDS sleet-ingest plant_job)
sleet_suite(replay LIBRARIES live_job NEEDS sleet-ingest plant_job)
