# Cross-compiles for 64-bit Arm Linux, against the libraries under -DCMAKE_SYSROOT=DIR.
set(CMAKE_SYSTEM_PROCESSOR aarch64)
set(triplet aarch64-linux-gnu)
include(${CMAKE_CURRENT_LIST_DIR}/Cross.cmake)
