sleet_suite(process)
