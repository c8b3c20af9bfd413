target_include_directories(sleet PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>)
sleet_add_sources(.)
target_sources(sleet PRIVATE doubles.cpp)
