pkg_check_modules(MOSQUITTO IMPORTED_TARGET GLOBAL libmosquitto>=2)
include(CMakeDependentOption)
cmake_dependent_option(SLEET_WITH_MQTT "Build sleet::mqtt, which needs libmosquitto" ON
                       "MOSQUITTO_FOUND" OFF)

if(SLEET_WITH_MQTT)
  # It has its own copy of the feed, which a shared core does not export.
  add_library(sleet_mqtt ../feed.c mqtt_address.c mqtt_answers.c mqtt_credentials.c mqtt_link.c
                         mqtt_outbox.c mqtt_sink.c mqtt_spout.c mqtt_subscriber.c)
  add_library(sleet::mqtt ALIAS sleet_mqtt)
  target_include_directories(sleet_mqtt PRIVATE ${PROJECT_SOURCE_DIR})
  target_link_libraries(sleet_mqtt PUBLIC sleet PRIVATE PkgConfig::MOSQUITTO Threads::Threads)
endif()
