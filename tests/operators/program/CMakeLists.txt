if(NOT TARGET sleet_mqtt OR NOT TARGET sleet_sqlite)
  return()
endif()

add_executable(plant_job plant_job.c)
target_link_libraries(plant_job PRIVATE sleet::mqtt)
set_target_properties(plant_job PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

add_library(live_job STATIC live_job.c)
target_link_libraries(live_job PUBLIC live_broker ingest_support)
target_compile_definitions(live_job PUBLIC PLANT_JOB="$<TARGET_FILE:plant_job>")

sleet_suite(default_state LIBRARIES live_job NEEDS sleet-ingest plant_job)
sleet_suite(replay LIBRARIES live_job NEEDS sleet-ingest plant_job)

add_executable(fragile_job fragile_job.c)
target_link_libraries(fragile_job PRIVATE sleet)
set_target_properties(fragile_job PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
sleet_suite(poison LIBRARIES live_job NEEDS fragile_job)
sleet_suite(config LIBRARIES live_job NEEDS sleet-ingest fragile_job)
foreach(suite poison_test config_test)
  target_compile_definitions(${suite} PRIVATE FRAGILE_JOB="$<TARGET_FILE:fragile_job>")
endforeach()
