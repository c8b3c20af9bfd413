target_sources(sleet PRIVATE main.c program.c reject_file.c replay.c state_home.c)
