target_sources(sleet PRIVATE entry.c journal.c segment.c segment_log.c)
