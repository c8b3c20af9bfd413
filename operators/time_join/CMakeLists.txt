target_sources(sleet PRIVATE checkpoint.c fill.c intake.c plan.c rows.c run.c schedule.c time_join.c)
