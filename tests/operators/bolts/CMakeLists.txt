sleet_suite(bolt_examples NEEDS running-total)
if(TARGET sleet_mqtt AND TARGET sleet_postgres)
  sleet_suite(plant LIBRARIES live_broker NEEDS plant)
endif()

add_executable(crashing_job crashing_job.c)
target_link_libraries(crashing_job PRIVATE sleet)
set_target_properties(crashing_job PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
sleet_suite(bolt_poison NEEDS crashing_job)
target_compile_definitions(bolt_poison_test PRIVATE CRASHING_JOB="$<TARGET_FILE:crashing_job>")

sleet_other_suites()
