add_executable(sleet-ingest main.c account.c arguments.c check.c flags.c hints.c preview.c
                            print_c.c series.c topology.c)
target_link_libraries(sleet-ingest PRIVATE ${SLEET_SHARED_CORE} m)
sleet_find_libraries_at(sleet-ingest $ORIGIN/${SLEET_BIN_TO_LIB})

# It links no connector, and loads each when a job needs it. So it knows the configs of them all,
# even of those that this build leaves out.
target_include_directories(sleet-ingest PRIVATE ${PROJECT_SOURCE_DIR}/operators/include)
add_dependencies(sleet-ingest ${SLEET_SHARED_TARGETS})
