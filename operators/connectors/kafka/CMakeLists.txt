pkg_check_modules(RDKAFKA IMPORTED_TARGET GLOBAL rdkafka>=2)
include(CMakeDependentOption)
cmake_dependent_option(SLEET_WITH_KAFKA "Build sleet::kafka, which needs librdkafka" ON
                       "RDKAFKA_FOUND" OFF)

if(SLEET_WITH_KAFKA)
  add_library(sleet_kafka client.c partition.c settings.c sink.c spout.c)
  add_library(sleet::kafka ALIAS sleet_kafka)
  target_link_libraries(sleet_kafka PUBLIC sleet PRIVATE PkgConfig::RDKAFKA Threads::Threads)
endif()
