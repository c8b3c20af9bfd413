cmake_minimum_required(VERSION 3.20)
project(sleet VERSION 0.1.0 LANGUAGES C)

if(NOT CMAKE_BUILD_TYPE AND CMAKE_SOURCE_DIR STREQUAL PROJECT_SOURCE_DIR)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()

option(SLEET_BUILD_TESTS "Build the test suites" OFF)
option(SLEET_SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)
option(SLEET_FUZZ "Build the libFuzzer targets; needs Clang and SLEET_BUILD_TESTS" OFF)
option(SLEET_LTO "Optimise across files in release builds, where the compiler can" ON)
option(SLEET_WERROR "Treat warnings as errors" OFF)

include(cmake/Compiler.cmake)
include(cmake/Dependencies.cmake)

add_library(sleet)
add_library(sleet::sleet ALIAS sleet)
target_link_libraries(sleet PRIVATE PkgConfig::ZMQ PkgConfig::MSGPACK Threads::Threads m)
if(SLEET_HAVE_FAT_LTO)
  target_link_options(sleet INTERFACE $<INSTALL_INTERFACE:-fno-lto>)
endif()

add_subdirectory(tuple)
add_subdirectory(runtime)
add_subdirectory(operators)
add_subdirectory(examples)

if(SLEET_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
