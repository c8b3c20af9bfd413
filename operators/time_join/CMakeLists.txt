target_sources(sleet PRIVATE asof.c checkpoint.c fill.c intake.c limit.c plan.c readings.c rows.c run.c
                             schedule.c series.c time_join.c wait.c)
