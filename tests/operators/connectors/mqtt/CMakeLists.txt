if(NOT TARGET sleet_mqtt)
  return()
endif()

find_program(MOSQUITTO_BROKER mosquitto PATHS /usr/sbin REQUIRED)
find_program(NATS_SERVER nats-server PATHS /usr/sbin REQUIRED)
add_library(live_broker STATIC broker.c)
target_link_libraries(live_broker PUBLIC live_rig sleet::mqtt)
target_compile_definitions(live_broker PRIVATE MOSQUITTO="${MOSQUITTO_BROKER}"
                                               NATS_SERVER="${NATS_SERVER}")

sleet_suite(mqtt_spout LIBRARIES live_broker)
sleet_suite(mqtt_access LIBRARIES live_broker)
sleet_suite(mqtt_sink LIBRARIES live_broker)
sleet_suite(mqtt_brokers LIBRARIES live_broker)
sleet_suite(mqtt_metrics LIBRARIES live_broker NEEDS sleet-ingest)

add_executable(mqtt_victim mqtt_victim.c)
target_link_libraries(mqtt_victim PRIVATE sleet::mqtt)
set_target_properties(mqtt_victim PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
sleet_suite(mqtt_ack LIBRARIES live_broker NEEDS mqtt_victim)
target_compile_definitions(mqtt_ack_test PRIVATE VICTIM="$<TARGET_FILE:mqtt_victim>")

if(TARGET sleet_postgres)
  sleet_suite(mqtt_kill LIBRARIES live_broker NEEDS sleet-ingest)

  add_executable(mqtt_means mqtt_means.c)
  target_link_libraries(mqtt_means PRIVATE sleet::mqtt sleet::postgres)
  set_target_properties(mqtt_means PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
  sleet_suite(mqtt_fleet LIBRARIES live_broker NEEDS sleet-ingest mqtt_means)
  target_compile_definitions(mqtt_fleet_test PRIVATE MEANS="$<TARGET_FILE:mqtt_means>")
endif()

find_library(FAKETIME_PRELOAD libfaketimeMT.so.1 PATH_SUFFIXES faketime REQUIRED)
sleet_suite(mqtt_clocks LIBRARIES live_broker NEEDS sleet-ingest)
target_compile_definitions(mqtt_clocks_test PRIVATE FAKETIME_PRELOAD="${FAKETIME_PRELOAD}")
