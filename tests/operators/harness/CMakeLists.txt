sleet_suite(harness)
