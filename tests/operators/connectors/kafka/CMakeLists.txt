if(NOT TARGET sleet_kafka)
  return()
endif()

add_library(kafka_mock STATIC mock.c)
target_link_libraries(kafka_mock PUBLIC live_rig sleet::kafka PkgConfig::RDKAFKA)

sleet_suite(kafka_spout LIBRARIES kafka_mock)
sleet_suite(kafka_offsets LIBRARIES kafka_mock)
sleet_suite(kafka_transactions LIBRARIES kafka_mock)
sleet_suite(kafka_sink LIBRARIES kafka_mock)
sleet_suite(kafka_settings LIBRARIES kafka_mock)
sleet_suite(kafka_ingest LIBRARIES kafka_mock ingest_support NEEDS sleet-ingest)
set_tests_properties(kafka_spout kafka_offsets kafka_transactions kafka_sink kafka_settings
                     kafka_ingest PROPERTIES LABELS kafka)
