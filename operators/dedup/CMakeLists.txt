target_sources(sleet PRIVATE bloom.c dedup.c entry.c entry_set.c filters.c history.c probe.c saved.c
                             settings.c stages.c)
