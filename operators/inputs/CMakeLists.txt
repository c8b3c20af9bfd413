target_sources(sleet PRIVATE inputs.c)
