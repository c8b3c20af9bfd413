target_sources(sleet PRIVATE blocking_map.c call.c keyed_bolt.c keyed_plan.c keyed_row.c
                             keyed_saved.c map.c reorder.c rows.c union.c)
