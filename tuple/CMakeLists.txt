target_include_directories(sleet PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>)
target_sources(sleet PRIVATE arena.c batch.c buffer.c doubles.cpp fields.c hash.c json.c number_format.c
                             number_parse.c
                             pack.c status.c table.c time.c time_heap.c tuple.c tuple_codec.c unpack.c utf8.c
                             value.c)
