target_sources(sleet PRIVATE
  cell.c columns.c payload.c reader.c rules.c
  csv/csv.c csv/header.c
  influx/point_writer.c
  msgpack/msgpack.c
  time/date.c time/repeats.c time/times.c time/zone.c)
add_subdirectory(json)
