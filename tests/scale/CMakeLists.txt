add_library(scale_support STATIC fleet.c hosts.c supply.c)
target_link_libraries(scale_support PUBLIC ingest_support PkgConfig::ZMQ)

foreach(suite IN ITEMS joining takeover fence namespaces nomad)
  sleet_suite(scale_${suite} LIBRARIES scale_support NEEDS sleet-ingest sleet_command workload)
endforeach()
set_tests_properties(scale_nomad PROPERTIES LABELS nomad)
