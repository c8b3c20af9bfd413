# Sleet as its users meet it.
if(SLEET_FUZZ OR CMAKE_CROSSCOMPILING)
  return()
endif()

function(sleet_script_test name)
  add_test(NAME ${name} COMMAND ${ARGN} WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
  set_tests_properties(${name} PROPERTIES TIMEOUT 600)
endfunction()

set(here ${CMAKE_CURRENT_SOURCE_DIR})
list(TRANSFORM SLEET_SHARED_TARGETS REPLACE ".+" "$<TARGET_FILE:\\0>" OUTPUT_VARIABLE libraries)
sleet_script_test(exports ${here}/exports.sh ${libraries})
if(TARGET sleet-ingest)
  sleet_script_test(recipes ${here}/recipes.py ${PROJECT_BINARY_DIR}/bin)
  sleet_script_test(connectors ${here}/connectors.sh $<TARGET_FILE:sleet-ingest>
                    $<TARGET_SONAME_FILE:${SLEET_SHARED_CORE}>)
endif()

# One of CI's builds is enough for the rest.
if(SLEET_SANITIZE)
  return()
endif()

sleet_suite(command NEEDS sleet_command)
sleet_script_test(installed ${here}/installed.sh ${PROJECT_BINARY_DIR})
sleet_script_test(fetched ${here}/fetched.sh)
sleet_script_test(package ${here}/package.sh ${PROJECT_BINARY_DIR} 100 120)
sleet_script_test(headers ${here}/headers.sh ${SLEET_BUILD_INCLUDE})
sleet_script_test(docs ${here}/docs.py ${PROJECT_BINARY_DIR}/bin ${SLEET_BUILD_INCLUDE})
