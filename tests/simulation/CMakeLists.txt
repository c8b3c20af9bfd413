sleet_suite(simulation SOURCES bolts.c cluster.c disk.c keyed_bolts.c network.c scenario.c sinks.c source.c)
