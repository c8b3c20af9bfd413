pkg_check_modules(SQLITE IMPORTED_TARGET sqlite3>=3.35)
pkg_check_modules(POSTGRES IMPORTED_TARGET GLOBAL libpq>=14)
option(SLEET_WITH_SQLITE "Build the SQLite store and sink" ${SQLITE_FOUND})
option(SLEET_WITH_POSTGRES "Build the PostgreSQL store and sink" ${POSTGRES_FOUND})

# What both databases share goes into each library, so that none of it has to be public.
add_library(database_shared OBJECT EXCLUDE_FROM_ALL
            kinds.c loader.c rows.c saved.c session.c sink.c sink_task.c spool.c sql.c table.c
            target.c writer.c)
target_link_libraries(database_shared PRIVATE sleet)
set_target_properties(database_shared PROPERTIES POSITION_INDEPENDENT_CODE ON)

foreach(name sqlite postgres)
  string(TOUPPER ${name} NAME)
  if(SLEET_WITH_${NAME})
    add_library(sleet_${name} ${name}_link.c ${name}_sink.c ${name}_store.c ${name}_table.c
                              $<TARGET_OBJECTS:database_shared>)
    add_library(sleet::${name} ALIAS sleet_${name})
    target_link_libraries(sleet_${name} PUBLIC sleet PRIVATE PkgConfig::${NAME} Threads::Threads)
  endif()
endforeach()
