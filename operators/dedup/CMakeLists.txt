target_sources(sleet PRIVATE bloom.c dedup.c exact.c memory.c probe.c saved.c stages.c)
