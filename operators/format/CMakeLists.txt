target_sources(sleet PRIVATE
  cell.c date.c times.c zone.c
  reader.c rules.c payload.c msgpack.c
  csv.c header.c window.c
  file_spout.c inputs.c cursor.c lines.c plain.c disk.c figures.c pipe.c saved.c)
