sleet_suite(merge)
sleet_suite(merge_model)
sleet_suite(merger)
