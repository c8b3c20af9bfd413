sleet_suite(framed LIBRARIES live_rig)
