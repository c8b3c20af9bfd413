target_sources(sleet PRIVATE thread.c)
