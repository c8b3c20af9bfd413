# Each example uses public headers only.
add_subdirectory(ingest)
add_executable(downsample downsample.c)
target_link_libraries(downsample PRIVATE sleet::sleet)
add_executable(embed embed.c)
target_link_libraries(embed PRIVATE sleet)
add_subdirectory(pipeline)
