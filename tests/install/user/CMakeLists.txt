# A user's project, which the tests copy out of the checkout with starter.c.
cmake_minimum_required(VERSION 3.21)
project(user C)

if(SLEET_URL)
  include(FetchContent)
  FetchContent_Declare(sleet GIT_REPOSITORY ${SLEET_URL} GIT_TAG main)
  FetchContent_MakeAvailable(sleet)
else()
  find_package(sleet 0.1 REQUIRED COMPONENTS ${CONNECTORS})
endif()

list(TRANSFORM CONNECTORS PREPEND sleet::)
add_executable(mine starter.c own_names.c)
target_link_libraries(mine PRIVATE sleet::sleet ${CONNECTORS})
set_target_properties(mine PROPERTIES ENABLE_EXPORTS ON) # so that its names could displace Sleet's
