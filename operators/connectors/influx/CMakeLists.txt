pkg_check_modules(CURL IMPORTED_TARGET libcurl>=7.66)
option(SLEET_WITH_INFLUX "Build the InfluxDB sink, which needs libcurl" ${CURL_FOUND})

if(SLEET_WITH_INFLUX)
  add_library(sleet_influx address.c answer.c client.c sink.c token.c writer.c)
  add_library(sleet::influx ALIAS sleet_influx)
  target_link_libraries(sleet_influx PUBLIC sleet PRIVATE PkgConfig::CURL Threads::Threads)
endif()
