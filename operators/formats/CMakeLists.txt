sleet_add_sources(. csv influx msgpack time)
add_subdirectory(json)
