sleet_suite(bloom)
sleet_suite(dedup)
sleet_suite(dedup_filters)
sleet_suite(dedup_model)
