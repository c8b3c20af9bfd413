target_include_directories(sleet PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>)
add_subdirectory(file_sink)
add_subdirectory(dedup)
add_subdirectory(time_join)
