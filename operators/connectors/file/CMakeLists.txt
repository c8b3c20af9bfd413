target_sources(sleet PRIVATE
  file_spout.c cursor.c disk.c inputs.c lines.c pipe.c saved.c read_buffer.c replay.c
  whole.c survey.c sorter.c
  file_sink.c output.c takeover.c row_text.c)
