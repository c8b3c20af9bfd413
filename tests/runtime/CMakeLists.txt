add_library(probe STATIC probe.c)
target_link_libraries(probe PUBLIC test_support)

add_executable(subject subject.c)
target_link_libraries(subject PRIVATE sleet)
set_target_properties(subject PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
sleet_suite(cluster NEEDS subject)
target_compile_definitions(cluster_test PRIVATE SUBJECT_PATH="$<TARGET_FILE:subject>")

sleet_suite(examples NEEDS word-count replay running-total)
sleet_other_suites(LIBRARIES probe)
