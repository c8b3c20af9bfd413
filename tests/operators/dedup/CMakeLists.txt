sleet_suite(bloom)
