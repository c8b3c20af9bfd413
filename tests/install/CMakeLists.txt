# Sleet as its users meet it. One of CI's builds is enough for this.
if(SLEET_SANITIZE OR SLEET_FUZZ OR CMAKE_CROSSCOMPILING)
  return()
endif()

sleet_suite(command NEEDS sleet_command)

function(sleet_script_test name)
  add_test(NAME ${name} COMMAND ${ARGN} WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
  set_tests_properties(${name} PROPERTIES TIMEOUT 600)
endfunction()

set(here ${CMAKE_CURRENT_SOURCE_DIR})
sleet_script_test(installed ${here}/installed.sh ${PROJECT_BINARY_DIR})
sleet_script_test(fetched ${here}/fetched.sh)
sleet_script_test(package ${here}/package.sh ${PROJECT_BINARY_DIR} 100 120)
sleet_script_test(headers ${here}/headers.sh ${SLEET_BUILD_INCLUDE})
sleet_script_test(docs ${here}/docs.py ${PROJECT_BINARY_DIR}/bin ${SLEET_BUILD_INCLUDE})
