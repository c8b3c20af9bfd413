if(TARGET sleet_mqtt AND TARGET sleet_sqlite)
  add_executable(example-pipeline pipeline.c)
  target_link_libraries(example-pipeline PRIVATE -Wl,--as-needed ${SLEET_SHARED_TARGETS})
endif()
