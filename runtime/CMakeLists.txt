target_include_directories(sleet PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>
                                 PRIVATE ${PROJECT_SOURCE_DIR})
target_compile_definitions(sleet PRIVATE SLEET_VERSION="${PROJECT_VERSION}")
sleet_add_sources(. cli cluster coordinator embedded metrics monitor plan storage transport worker)
set_source_files_properties(connector.c TARGET_DIRECTORY sleet PROPERTIES
                            COMPILE_DEFINITIONS SLEET_SOVERSION="${SLEET_SOVERSION}")
add_subdirectory(monitor/http)
