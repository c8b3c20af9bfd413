if(TARGET sleet_postgres)
  add_executable(lookup_bench lookup_bench.c)
  target_link_libraries(lookup_bench PRIVATE sleet::postgres PkgConfig::POSTGRES)
endif()
