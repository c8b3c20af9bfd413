pkg_check_modules(CUNIT REQUIRED IMPORTED_TARGET cunit)

# Optimising the whole library again for each suite would take minutes.
add_compile_options(-fno-lto)
add_link_options(-fno-lto)

add_library(test_support STATIC support/check.c support/files.c support/jobs.c support/process.c
                                support/servers.c)
target_include_directories(test_support PUBLIC ${CMAKE_CURRENT_SOURCE_DIR} ${PROJECT_SOURCE_DIR})
target_link_libraries(test_support PUBLIC sleet PkgConfig::CUNIT Threads::Threads m)
target_compile_definitions(test_support PUBLIC SOURCE_DIR="${PROJECT_SOURCE_DIR}"
                                               BIN_DIR="${CMAKE_RUNTIME_OUTPUT_DIRECTORY}")

# sleet_suite(NAME [SOURCES more.c ...] [LIBRARIES ...] [NEEDS program ...]) builds NAME_test.c.
function(sleet_suite name)
  cmake_parse_arguments(SUITE "" "" "SOURCES;LIBRARIES;NEEDS" ${ARGN})
  add_executable(${name}_test ${name}_test.c ${SUITE_SOURCES})
  target_link_libraries(${name}_test PRIVATE test_support ${SUITE_LIBRARIES})
  set_target_properties(${name}_test PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/suites)
  if(SUITE_NEEDS)
    add_dependencies(${name}_test ${SUITE_NEEDS})
  endif()
  add_test(NAME ${name} COMMAND ${name}_test)
  set_tests_properties(${name} PROPERTIES TIMEOUT 300 SKIP_RETURN_CODE 77)
endfunction()

# Adds, with these arguments, each suite of this folder that has not been added yet.
function(sleet_other_suites)
  file(GLOB files RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} CONFIGURE_DEPENDS *_test.c)
  foreach(file IN LISTS files)
    string(REPLACE _test.c "" name ${file})
    if(NOT TARGET ${name}_test)
      sleet_suite(${name} ${ARGN})
    endif()
  endforeach()
endfunction()

add_subdirectory(fuzz)
add_subdirectory(bench)
add_subdirectory(tuple)
add_subdirectory(support)
add_subdirectory(ingest)
add_subdirectory(fixtures)
add_subdirectory(operators)
add_subdirectory(runtime)
add_subdirectory(simulation)
add_subdirectory(install)
add_subdirectory(monitor)
add_subdirectory(scale)
add_subdirectory(layers)
