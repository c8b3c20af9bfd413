add_executable(bloom_bench bloom_bench.c)
target_link_libraries(bloom_bench PRIVATE sleet)

find_library(LIBBLOOM bloom)
if(LIBBLOOM)
  add_executable(bloom_libbloom libbloom.c)
  target_link_libraries(bloom_libbloom PRIVATE ${LIBBLOOM})
endif()
