pkg_check_modules(HIREDIS IMPORTED_TARGET hiredis)
option(SLEET_WITH_REDIS "Build the Redis store" ${HIREDIS_FOUND})

if(SLEET_WITH_REDIS)
  add_library(sleet_redis link.c store.c url.c)
  add_library(sleet::redis ALIAS sleet_redis)
  target_link_libraries(sleet_redis PUBLIC sleet PRIVATE PkgConfig::HIREDIS)
endif()
