sleet_suite(file_sink)
sleet_suite(file_sink_pipe)
sleet_suite(file_sink_restart)
