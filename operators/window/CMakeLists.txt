target_sources(sleet PRIVATE history.c output.c panes.c partial.c plan.c saved.c session.c shelf.c window.c)
