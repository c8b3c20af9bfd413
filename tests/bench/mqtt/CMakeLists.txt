if(TARGET sleet_mqtt)
  add_executable(mqtt_intake mqtt_intake.c)
  target_link_libraries(mqtt_intake PRIVATE sleet::mqtt)
endif()
