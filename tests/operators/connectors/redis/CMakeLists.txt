if(TARGET sleet_redis)
  sleet_suite(redis LIBRARIES sleet::redis lookup_support)
endif()
