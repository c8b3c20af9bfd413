add_library(live_rig STATIC rig.c)
target_link_libraries(live_rig PUBLIC test_support)

add_subdirectory(file)
add_subdirectory(journal)
add_subdirectory(kafka)
add_subdirectory(mqtt)
add_subdirectory(redis)
add_subdirectory(sql)
add_subdirectory(zeromq)

if(TARGET sleet_mqtt AND TARGET sleet_sqlite)
  sleet_suite(pipeline NEEDS example-pipeline)
endif()
