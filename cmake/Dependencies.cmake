find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)

pkg_check_modules(ZMQ REQUIRED IMPORTED_TARGET libzmq)
# msgpack-c changed its package name in version 6.
pkg_search_module(MSGPACK REQUIRED IMPORTED_TARGET msgpack-c msgpack)
# Header-only. XXH3's output, which checkpoints depend on, is fixed since 0.8.
pkg_check_modules(XXHASH REQUIRED libxxhash>=0.8)
include_directories(SYSTEM ${XXHASH_INCLUDE_DIRS})
# Their headers alone: each library is loaded when a job meets its first archive.
pkg_check_modules(ARCHIVES REQUIRED zlib libzstd)
include_directories(SYSTEM ${ARCHIVES_INCLUDE_DIRS})
