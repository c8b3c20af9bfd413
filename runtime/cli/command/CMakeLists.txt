# `sleet new` writes starter.c, which is also compiled here so that it cannot rot.
file(READ starter.c starter HEX)
string(REGEX REPLACE "(..)" "0x\\1," starter ${starter})
file(CONFIGURE OUTPUT starter.inc CONTENT "${starter} 0\n")
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS starter.c)
add_library(sleet_starter OBJECT starter.c)
target_link_libraries(sleet_starter PRIVATE ${SLEET_SHARED_CORE})

list(TRANSFORM SLEET_LIBRARIES PREPEND -l OUTPUT_VARIABLE link_flags)
if(SLEET_SANITIZE)
  list(APPEND link_flags -fsanitize=address,undefined)
endif()
list(JOIN link_flags " " link_flags)

add_executable(sleet_command compile.c jobs.c main.c new.c ../../monitor/jobs_folder.c
                             ../../transport/cluster_key.c)
target_link_libraries(sleet_command PRIVATE ${SLEET_SHARED_CORE} PkgConfig::ZMQ)
target_include_directories(sleet_command PRIVATE ${PROJECT_SOURCE_DIR} ${CMAKE_CURRENT_BINARY_DIR})
target_compile_definitions(sleet_command PRIVATE LINK_FLAGS="${link_flags}"
  BIN_TO_LIB="${SLEET_BIN_TO_LIB}" BIN_TO_INCLUDE="${SLEET_BIN_TO_INCLUDE}")
set_target_properties(sleet_command PROPERTIES OUTPUT_NAME sleet)
sleet_find_libraries_at(sleet_command $ORIGIN/${SLEET_BIN_TO_LIB})
add_dependencies(sleet_command ${SLEET_SHARED_TARGETS})
