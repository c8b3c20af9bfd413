# The libraries as users get them: shared, with a soname, and exporting the public headers' names
# alone. Sets SLEET_CONNECTORS to those that are built, and SLEET_HEADERS to their and the core's.

file(GLOB SLEET_HEADERS CONFIGURE_DEPENDS tuple/include/sleet/*.h runtime/include/sleet/*.h
                                          operators/include/sleet/*.h)
set(SLEET_CONNECTORS)
foreach(connector IN ITEMS http influx json kafka mqtt postgres redis sqlite)
  if(TARGET sleet_${connector})
    list(APPEND SLEET_CONNECTORS ${connector})
  else()
    list(FILTER SLEET_HEADERS EXCLUDE REGEX "/${connector}\\.h$")
  endif()
endforeach()
list(TRANSFORM SLEET_CONNECTORS PREPEND sleet_ OUTPUT_VARIABLE SLEET_LIBRARIES)
list(PREPEND SLEET_LIBRARIES sleet)

# Makes LIBRARY_shared from the objects of the static LIBRARY.
function(sleet_add_shared_twin library)
  get_target_property(borrowed_objects ${library} SOURCES)
  list(FILTER borrowed_objects INCLUDE REGEX "TARGET_OBJECTS")
  add_library(${library}_shared SHARED $<TARGET_OBJECTS:${library}> ${borrowed_objects})
  add_dependencies(${library}_shared ${library})
  string(REGEX REPLACE "^sleet_" "" short_name ${library})
  set_target_properties(${library}_shared PROPERTIES OUTPUT_NAME ${library} EXPORT_NAME ${short_name}
                                                     LINKER_LANGUAGE C)

  get_target_property(dependencies ${library} LINK_LIBRARIES)
  foreach(dependency IN LISTS dependencies)
    if(dependency MATCHES "^sleet")
      string(REPLACE :: _ dependency ${dependency})
      string(REPLACE sleet_sleet sleet dependency ${dependency})
      target_link_libraries(${library}_shared PUBLIC ${dependency}_shared)
    elseif(dependency MATCHES "^PkgConfig::(.*)") # such a target is local to its folder
      target_link_libraries(${library}_shared PRIVATE ${${CMAKE_MATCH_1}_LDFLAGS})
    else()
      target_link_libraries(${library}_shared PRIVATE ${dependency})
    endif()
  endforeach()
endfunction()

set(SLEET_SHARED_TARGETS)
foreach(library IN LISTS SLEET_LIBRARIES)
  set(shared ${library})
  if(NOT BUILD_SHARED_LIBS)
    sleet_add_shared_twin(${library})
    set(shared ${library}_shared)
  endif()
  list(APPEND SLEET_SHARED_TARGETS ${shared})

  set_target_properties(${shared} PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION ${SLEET_SOVERSION})
  sleet_find_libraries_at(${shared} $ORIGIN)
  if(NOT SLEET_SANITIZE AND NOT SLEET_FUZZ)
    target_link_options(${shared} PRIVATE LINKER:--no-undefined)
  endif()
  # A library calls its own public functions directly, and not through the procedure linkage table.
  target_link_options(${shared} PRIVATE LINKER:-Bsymbolic-functions)
endforeach()
list(GET SLEET_SHARED_TARGETS 0 SLEET_SHARED_CORE)

file(REMOVE_RECURSE ${SLEET_BUILD_INCLUDE}/sleet)
file(MAKE_DIRECTORY ${SLEET_BUILD_INCLUDE}/sleet)
foreach(header IN LISTS SLEET_HEADERS)
  cmake_path(GET header FILENAME name)
  file(CREATE_LINK ${header} ${SLEET_BUILD_INCLUDE}/sleet/${name} SYMBOLIC)
endforeach()
target_include_directories(${SLEET_SHARED_CORE} INTERFACE $<BUILD_INTERFACE:${SLEET_BUILD_INCLUDE}>)

# A project that has fetched Sleet installs these beside its own programs.
if(NOT PROJECT_IS_TOP_LEVEL)
  install(TARGETS ${SLEET_SHARED_TARGETS} LIBRARY NAMELINK_SKIP)
endif()
