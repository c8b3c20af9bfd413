pkg_check_modules(MICROHTTPD IMPORTED_TARGET GLOBAL libmicrohttpd>=0.9.71)
include(CMakeDependentOption)
cmake_dependent_option(SLEET_WITH_HTTP "Build sleet::http, the monitor, which needs libmicrohttpd"
                       ON MICROHTTPD_FOUND OFF)
if(NOT SLEET_WITH_HTTP)
  return()
endif()

# The page becomes the bytes of a C array.
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS page.html)
file(READ page.html page HEX)
string(REGEX REPLACE "(..)" "0x\\1," page "${page}")
file(CONFIGURE OUTPUT page.inc CONTENT "${page}\n")

add_library(sleet_http address.c metrics.c server.c state.c)
add_library(sleet::http ALIAS sleet_http)
target_include_directories(sleet_http PRIVATE ${PROJECT_SOURCE_DIR} ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(sleet_http PUBLIC sleet PRIVATE PkgConfig::MICROHTTPD)
