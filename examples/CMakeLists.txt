# Each example uses public headers only.
add_subdirectory(ingest)
