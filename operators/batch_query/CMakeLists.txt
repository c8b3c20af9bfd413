target_sources(sleet PRIVATE batch_query.c cache.c lookup.c pool.c query_plan.c round.c)
