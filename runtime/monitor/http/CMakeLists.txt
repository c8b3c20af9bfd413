pkg_check_modules(MICROHTTPD IMPORTED_TARGET GLOBAL libmicrohttpd>=0.9.71)
include(CMakeDependentOption)
cmake_dependent_option(SLEET_WITH_HTTP "Build sleet::http, the monitor, which needs libmicrohttpd"
                       ON MICROHTTPD_FOUND OFF)
if(NOT SLEET_WITH_HTTP)
  return()
endif()

# The page's parts are put into one document, which becomes the bytes of a C array.
file(READ page/page.html page)
foreach(part IN ITEMS style.css dom.js graph.js sections.js main.js)
  file(READ page/${part} text)
  string(REPLACE "/* ${part} */\n" "${text}" page "${page}")
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS page/page.html page/${part})
endforeach()
string(HEX "${page}" page)
string(REGEX REPLACE "(..)" "0x\\1," page "${page}")
file(CONFIGURE OUTPUT page.inc CONTENT "${page}\n")

add_library(sleet_http address.c metrics.c server.c state.c)
add_library(sleet::http ALIAS sleet_http)
target_include_directories(sleet_http PRIVATE ${PROJECT_SOURCE_DIR} ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(sleet_http PUBLIC sleet PRIVATE PkgConfig::MICROHTTPD)
