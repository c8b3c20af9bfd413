sleet_suite(time_heap)
