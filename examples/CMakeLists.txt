# Each example uses public headers only.
add_subdirectory(ingest)
add_subdirectory(pipeline)
foreach(example downsample embed plant replay running_total word_count)
  string(REPLACE _ - program ${example})
  add_executable(${program} ${example}.c)
  target_link_libraries(${program} PRIVATE ${SLEET_SHARED_CORE})
endforeach()
add_dependencies(plant ${SLEET_SHARED_TARGETS}) # it loads the connectors that its URLs name
