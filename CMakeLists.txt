cmake_minimum_required(VERSION 3.21)
project(sleet VERSION 0.1.0 LANGUAGES C CXX DESCRIPTION "Stream runtime and operators for IoT ingest")

if(NOT CMAKE_BUILD_TYPE AND PROJECT_IS_TOP_LEVEL)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()

option(SLEET_BUILD_PROGRAMS "Build sleet, sleet-ingest and the examples" ${PROJECT_IS_TOP_LEVEL})
option(SLEET_BUILD_TESTS "Build the test suites" OFF)
option(SLEET_SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)
option(SLEET_FUZZ "Build the libFuzzer targets; needs Clang and SLEET_BUILD_TESTS" OFF)
option(SLEET_LTO "Optimise across files in release builds, where the compiler can" ON)
option(SLEET_WERROR "Treat warnings as errors" OFF)

# Descriptors may grow with each minor version, so that is part of the soname.
set(SLEET_SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})

include(GNUInstallDirs)
include(cmake/Compiler.cmake)
include(cmake/Dependencies.cmake)

add_library(sleet)
add_library(sleet::sleet ALIAS sleet)
target_link_libraries(sleet PRIVATE PkgConfig::ZMQ PkgConfig::MSGPACK Threads::Threads m stdc++
                                    ${CMAKE_DL_LIBS})
set_target_properties(sleet PROPERTIES LINKER_LANGUAGE C)

# Adds the C files of these folders, but not of their subfolders, to the core library.
function(sleet_add_sources)
  list(TRANSFORM ARGN APPEND /*.c OUTPUT_VARIABLE patterns)
  file(GLOB sources CONFIGURE_DEPENDS ${patterns})
  target_sources(sleet PRIVATE ${sources})
endfunction()

add_subdirectory(tuple)
add_subdirectory(runtime)
add_subdirectory(operators)
include(cmake/Libraries.cmake)

if(SLEET_BUILD_PROGRAMS)
  add_subdirectory(runtime/cli/command)
  add_subdirectory(examples)
endif()

if(PROJECT_IS_TOP_LEVEL)
  include(cmake/Install.cmake)
endif()

if(SLEET_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
