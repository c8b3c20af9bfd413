# Each example uses public headers only.
add_subdirectory(ingest)

# Optimising the whole library again for each of the rest would take minutes.
add_compile_options(-fno-lto)
add_link_options(-fno-lto)

add_subdirectory(pipeline)
foreach(example downsample embed replay running_total word_count)
  string(REPLACE _ - program ${example})
  add_executable(${program} ${example}.c)
  target_link_libraries(${program} PRIVATE sleet::sleet)
endforeach()
