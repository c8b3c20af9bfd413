target_sources(sleet PRIVATE csv_store.c table_file.c)
