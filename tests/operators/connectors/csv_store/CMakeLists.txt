sleet_suite(csv_store LIBRARIES lookup_support)
