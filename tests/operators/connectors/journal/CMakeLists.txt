sleet_suite(shelf)
sleet_suite(journal LIBRARIES live_rig)
