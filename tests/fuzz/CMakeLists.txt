# sleet_fuzzer(NAME [SOURCES more.c ...] [LIBRARIES ...]) builds NAME_fuzz.c. With SLEET_FUZZ it
# becomes the libFuzzer program fuzz/NAME_fuzz. Without, it is only compiled, so that it cannot rot.
function(sleet_fuzzer name)
  cmake_parse_arguments(FUZZER "" "" "SOURCES;LIBRARIES" ${ARGN})
  if(SLEET_FUZZ)
    add_executable(${name}_fuzz ${name}_fuzz.c ${FUZZER_SOURCES})
    target_link_options(${name}_fuzz PRIVATE -fsanitize=fuzzer)
    set_target_properties(${name}_fuzz PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/fuzz)
  else()
    add_library(${name}_fuzz OBJECT ${name}_fuzz.c ${FUZZER_SOURCES})
  endif()
  target_include_directories(${name}_fuzz PRIVATE ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/tests)
  target_link_libraries(${name}_fuzz PRIVATE sleet m ${FUZZER_LIBRARIES})
endfunction()

sleet_fuzzer(codec)
sleet_fuzzer(number)
sleet_fuzzer(journal)
