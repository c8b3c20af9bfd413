target_sources(sleet PRIVATE collector.c harness.c)
