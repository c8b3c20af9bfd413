sleet_suite(zeromq LIBRARIES live_rig PkgConfig::ZMQ)
