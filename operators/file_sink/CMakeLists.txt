target_sources(sleet PRIVATE file_sink.c output.c row_text.c)
