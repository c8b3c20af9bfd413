sleet_suite(time_heap)
foreach(name time_join join_clock join_live join_fleet join_fill join_plan join_state
             join_metrics join_change join_limit)
  sleet_suite(${name} SOURCES rig.c)
endforeach()
sleet_suite(join_model SOURCES model.c rig.c)
sleet_suite(embed NEEDS embed)
