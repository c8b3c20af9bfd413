add_executable(faulty_job faulty_job.c)
target_link_libraries(faulty_job PRIVATE ${SLEET_SHARED_CORE})
set_target_properties(faulty_job PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

sleet_suite(balance)
sleet_suite(meter)
sleet_suite(devices NEEDS sleet-ingest sleet_command)
sleet_suite(status NEEDS faulty_job sleet-ingest sleet_command)
target_compile_definitions(status_test PRIVATE FAULTY_JOB="$<TARGET_FILE:faulty_job>")
if(TARGET sleet_http)
  sleet_suite(http NEEDS faulty_job sleet_http_shared)
  target_compile_definitions(http_test PRIVATE FAULTY_JOB="$<TARGET_FILE:faulty_job>")
endif()
if(TARGET sleet_http AND TARGET sleet_mqtt)
  sleet_suite(findings LIBRARIES live_broker NEEDS sleet-ingest sleet_command sleet_http_shared)
endif()
# The page is JavaScript, which sanitizers do not see. The suites above reach the C behind it.
if(TARGET sleet_http AND TARGET sleet_mqtt AND TARGET sleet_kafka AND TARGET sleet_sqlite
   AND NOT SLEET_SANITIZE)
  add_test(NAME page COMMAND python3 -B ${CMAKE_CURRENT_SOURCE_DIR}/browser/page_test.py
                             ${CMAKE_RUNTIME_OUTPUT_DIRECTORY} $<TARGET_FILE:faulty_job>)
  # It is long and mostly waits. The cost starts it first, so that other tests run meanwhile.
  set_tests_properties(page PROPERTIES LABELS browser TIMEOUT 600 SKIP_RETURN_CODE 77 COST 100)
endif()
if(TARGET sleet_mqtt AND TARGET sleet_postgres AND TARGET sleet_redis)
  sleet_suite(outages LIBRARIES live_broker NEEDS sleet-ingest sleet_command)
endif()
