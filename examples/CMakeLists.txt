# Each example uses public headers only.
add_subdirectory(ingest)
add_subdirectory(pipeline)
foreach(example downsample embed replay running_total word_count)
  string(REPLACE _ - program ${example})
  add_executable(${program} ${example}.c)
  target_link_libraries(${program} PRIVATE ${SLEET_SHARED_CORE})
endforeach()
