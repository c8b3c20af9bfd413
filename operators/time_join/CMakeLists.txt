target_sources(sleet PRIVATE asof.c checkpoint.c fill.c intake.c plan.c rows.c run.c schedule.c time_join.c
                             wait.c)
