find_package(SQLite3 REQUIRED)

add_library(ingest_support STATIC ingest.c reference.c)
target_link_libraries(ingest_support PUBLIC test_support SQLite::SQLite3)
target_compile_definitions(ingest_support PRIVATE WORKLOAD="$<TARGET_FILE:workload>")

sleet_suite(ingest_influx LIBRARIES ingest_support influx_support NEEDS sleet-ingest workload)
target_compile_definitions(ingest_influx_test PRIVATE WORKLOAD="$<TARGET_FILE:workload>")
sleet_other_suites(LIBRARIES ingest_support NEEDS sleet-ingest sleet_command workload)
