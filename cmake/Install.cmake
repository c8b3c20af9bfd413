# `cmake --install` and `cpack`. Nothing installed holds an absolute path, so the tree may be moved.

install(TARGETS ${SLEET_SHARED_TARGETS} EXPORT sleet INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(FILES ${SLEET_HEADERS} DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/sleet)
install(DIRECTORY docs examples TYPE DOC USE_SOURCE_PERMISSIONS PATTERN CMakeLists.txt EXCLUDE)
install(FILES README.md TYPE DOC OPTIONAL)
if(SLEET_BUILD_PROGRAMS)
  install(TARGETS sleet_command sleet-ingest)
endif()

include(CMakePackageConfigHelpers)
# A later minor version builds the same source.
write_basic_package_version_file(sleet-config-version.cmake COMPATIBILITY SameMajorVersion)
install(EXPORT sleet NAMESPACE sleet:: FILE sleet-targets.cmake
        DESTINATION ${CMAKE_INSTALL_LIBDIR}/cmake/sleet)
install(FILES cmake/sleet-config.cmake ${PROJECT_BINARY_DIR}/sleet-config-version.cmake
        DESTINATION ${CMAKE_INSTALL_LIBDIR}/cmake/sleet)

file(RELATIVE_PATH pc_to_include ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_FULL_INCLUDEDIR})
foreach(library IN LISTS SLEET_LIBRARIES)
  string(REPLACE _ - pc_name ${library})
  get_target_property(pc_requires ${library}_shared INTERFACE_LINK_LIBRARIES)
  list(FILTER pc_requires INCLUDE REGEX "^sleet")
  list(TRANSFORM pc_requires REPLACE "_shared$" "")
  string(REPLACE _ - pc_requires "${pc_requires}")
  list(JOIN pc_requires " " pc_requires)
  configure_file(cmake/sleet.pc.in pkgconfig/${pc_name}.pc @ONLY)
  install(FILES ${PROJECT_BINARY_DIR}/pkgconfig/${pc_name}.pc
          DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
endforeach()

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "Sleet maintainers" CACHE STRING "The package's Maintainer field")
set(CPACK_PACKAGE_DESCRIPTION "The sleet and sleet-ingest commands, with the C libraries and headers.")
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)
# `sleet run` compiles C, and named time zones are read from tzdata.
set(CPACK_DEBIAN_PACKAGE_DEPENDS "gcc | c-compiler, libc6-dev, tzdata, zlib1g, libzstd1")
# These minimums are for behaviour, which dpkg-shlibdeps cannot see in the symbols.
if(TARGET sleet_sqlite)
  string(APPEND CPACK_DEBIAN_PACKAGE_DEPENDS ", libsqlite3-0 (>= 3.35)")
endif()
if(TARGET sleet_mqtt)
  string(APPEND CPACK_DEBIAN_PACKAGE_DEPENDS ", libmosquitto1 (>= 2)")
endif()
if(TARGET sleet_kafka)
  string(APPEND CPACK_DEBIAN_PACKAGE_DEPENDS ", librdkafka1 (>= 2)")
endif()
include(CPack)
