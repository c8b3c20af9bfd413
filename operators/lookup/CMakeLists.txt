target_sources(sleet PRIVATE cache.c deadline.c lookup.c pool.c round.c)
