sleet_add_sources(.)
