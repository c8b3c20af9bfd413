sleet_suite(bloom)
sleet_suite(dedup)
sleet_suite(dedup_memory)
sleet_suite(dedup_model)
