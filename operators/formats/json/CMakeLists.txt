pkg_check_modules(YAJL IMPORTED_TARGET GLOBAL yajl>=2)
option(SLEET_WITH_JSON "Build sleet::json, which reads JSON with yajl" ${YAJL_FOUND})

if(SLEET_WITH_JSON)
  add_library(sleet_json json.c)
  add_library(sleet::json ALIAS sleet_json)
  target_link_libraries(sleet_json PUBLIC sleet PRIVATE PkgConfig::YAJL)
endif()
