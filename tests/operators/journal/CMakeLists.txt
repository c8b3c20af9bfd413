sleet_suite(shelf)
