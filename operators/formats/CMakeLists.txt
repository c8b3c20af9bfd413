sleet_add_sources(. csv influx json msgpack time)
add_subdirectory(json)
