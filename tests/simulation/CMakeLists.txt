sleet_suite(simulation SOURCES bolts.c cluster.c network.c scenario.c sinks.c source.c)
