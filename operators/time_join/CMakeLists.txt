target_sources(sleet PRIVATE agenda.c alarms.c checkpoint.c fill.c index.c intake.c key_clock.c
                             plan.c pool.c rows.c slots.c stride.c time_join.c tracks.c)
