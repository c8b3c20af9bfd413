set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bench)

find_package(SQLite3 REQUIRED)
add_executable(workload workload.c)
target_link_libraries(workload PRIVATE SQLite::SQLite3)

add_subdirectory(bloom)
add_subdirectory(heap)
add_subdirectory(link)
add_subdirectory(lookup)
add_subdirectory(keyed)
