set(CMAKE_C_STANDARD 11)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_C_VISIBILITY_PRESET hidden)
# For tuple/doubles.cpp alone.
set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
# Programs are linked by the C compiler, whose flags and link-time optimiser built all the rest.
set(CMAKE_CXX_LINKER_PREFERENCE_PROPAGATES OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

# The build tree is laid out as an install is, so the sleet command finds its way in both.
set(SLEET_BIN_TO_LIB ../lib)
set(SLEET_BIN_TO_INCLUDE ../include)
if(PROJECT_IS_TOP_LEVEL)
  file(RELATIVE_PATH SLEET_BIN_TO_LIB ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
  file(RELATIVE_PATH SLEET_BIN_TO_INCLUDE ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
endif()
if(SLEET_BIN_TO_LIB MATCHES "^\\.\\./\\.\\." OR SLEET_BIN_TO_INCLUDE MATCHES "^\\.\\./\\.\\.")
  message(FATAL_ERROR "CMAKE_INSTALL_LIBDIR and _INCLUDEDIR must be under the parent of _BINDIR")
endif()
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
cmake_path(SET CMAKE_LIBRARY_OUTPUT_DIRECTORY NORMALIZE ${PROJECT_BINARY_DIR}/bin/${SLEET_BIN_TO_LIB})
cmake_path(SET SLEET_BUILD_INCLUDE NORMALIZE ${PROJECT_BINARY_DIR}/bin/${SLEET_BIN_TO_INCLUDE})

# One search path serves the build tree and an install. CMake would pad a path that it must rewrite
# with an empty entry, which makes the loader look in the working directory.
function(sleet_find_libraries_at target path)
  set_target_properties(${target} PROPERTIES INSTALL_RPATH ${path} BUILD_WITH_INSTALL_RPATH ON
                                             INSTALL_RPATH_USE_LINK_PATH ON)
endfunction()

# Programs link shared libraries, which hide the internal names. The test suites need those names, so
# they link static ones. Libraries.cmake makes the shared ones from the same objects.
if(PROJECT_IS_TOP_LEVEL)
  set(BUILD_SHARED_LIBS OFF)
else()
  set(BUILD_SHARED_LIBS ON)
endif()
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
add_compile_options(-fno-semantic-interposition)

# On a 32-bit system these allow files over 2 GiB and dates past 2038. Its libraries may have the
# short off_t and time_t all the same, so neither type is ever passed to one other than libc.
add_compile_definitions(_GNU_SOURCE _FILE_OFFSET_BITS=64 _TIME_BITS=64)
add_compile_options(-Wall -Wextra -Wpedantic -Wshadow -Wconversion -Wvla
                    "$<$<COMPILE_LANGUAGE:C>:-Wstrict-prototypes;-Wmissing-prototypes>")

# Values and batch headers are written a member at a time, and read soon after. A vector load that
# joins two such members has to wait for both stores, which costs more than it saves.
add_compile_options(-fno-tree-slp-vectorize)

if(SLEET_WERROR)
  add_compile_options(-Werror)
endif()

if(SLEET_SANITIZE)
  add_compile_options(-fsanitize=address,undefined -fno-sanitize-recover=all
                      -fno-omit-frame-pointer)
  add_link_options(-fsanitize=address,undefined)
endif()

if(SLEET_FUZZ)
  if(NOT CMAKE_C_COMPILER_ID MATCHES "Clang")
    message(FATAL_ERROR "SLEET_FUZZ needs libFuzzer: configure with -DCMAKE_C_COMPILER=clang")
  endif()
  add_compile_options($<$<COMPILE_LANGUAGE:C>:-fsanitize=fuzzer-no-link>)
endif()

# The hot path crosses modules at every tuple, so optimised builds inline across files. Fat objects
# also hold plain code, which the tests link with -fno-lto.
include(CheckCSourceCompiles)
if(SLEET_LTO AND NOT SLEET_SANITIZE AND NOT SLEET_FUZZ)
  set(CMAKE_REQUIRED_FLAGS "-Werror -flto=auto -ffat-lto-objects")
  check_c_source_compiles("int main(void) { return 0; }" SLEET_HAVE_FAT_LTO)
  unset(CMAKE_REQUIRED_FLAGS)
  if(SLEET_HAVE_FAT_LTO)
    add_compile_options(
      "$<$<AND:$<CONFIG:Release,RelWithDebInfo>,$<COMPILE_LANGUAGE:C>>:-flto=auto;-ffat-lto-objects>")
    add_link_options("$<$<CONFIG:Release,RelWithDebInfo>:-flto=auto>")
  endif()
endif()

# Many Intel cores do not cache decoded code in which a jump touches a 32-byte boundary. The
# assembler can pad for that; with link-time optimisation it runs at the link.
include(CheckCCompilerFlag)
set(pad_jumps -Wa,-mbranches-within-32B-boundaries)
if(SLEET_HAVE_FAT_LTO AND CMAKE_C_COMPILER_ID STREQUAL GNU)
  check_c_compiler_flag(${pad_jumps} SLEET_CAN_PAD_JUMPS)
  if(SLEET_CAN_PAD_JUMPS)
    add_link_options(${pad_jumps})
  endif()
endif()
