target_sources(sleet PRIVATE merge.c merger.c runs.c)
