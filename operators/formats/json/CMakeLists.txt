# JSON is in the core library. This one is empty, and is what `sleet::json` and `-lsleet_json` link.
file(CONFIGURE OUTPUT empty.c CONTENT "#include <sleet/json.h>\n")
add_library(sleet_json ${CMAKE_CURRENT_BINARY_DIR}/empty.c)
add_library(sleet::json ALIAS sleet_json)
target_link_libraries(sleet_json PUBLIC sleet)
