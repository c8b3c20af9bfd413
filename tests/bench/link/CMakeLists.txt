add_executable(link_sleet link_sleet.c)
target_link_libraries(link_sleet PRIVATE sleet)

add_executable(link_bare link_bare.c)
target_link_libraries(link_bare PRIVATE PkgConfig::ZMQ PkgConfig::MSGPACK)
