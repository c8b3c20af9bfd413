target_sources(sleet PRIVATE output.c panes.c partial.c plan.c saved.c window.c)
