sleet_suite(segment_log)
sleet_suite(journal LIBRARIES live_rig)
