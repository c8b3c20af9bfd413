# Cross-compiles for 32-bit Arm Linux, against the libraries under -DCMAKE_SYSROOT=DIR.
set(CMAKE_SYSTEM_PROCESSOR arm)
set(triplet arm-linux-gnueabihf)
include(${CMAKE_CURRENT_LIST_DIR}/Cross.cmake)
