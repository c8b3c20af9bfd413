# find_package(sleet COMPONENTS mqtt sqlite) gives sleet::sleet, sleet::mqtt and sleet::sqlite.
include("${CMAKE_CURRENT_LIST_DIR}/sleet-targets.cmake")

foreach(sleet_component IN LISTS sleet_FIND_COMPONENTS)
  if(TARGET sleet::${sleet_component})
    set(sleet_${sleet_component}_FOUND TRUE)
  elseif(sleet_FIND_REQUIRED_${sleet_component})
    set(sleet_FOUND FALSE)
    set(sleet_NOT_FOUND_MESSAGE "This Sleet was built without the connector \"${sleet_component}\".")
  endif()
endforeach()
