sleet_suite(window NEEDS downsample)
sleet_suite(window_model)
