#!/bin/sh
# Installs what is missing, builds into build/ and runs the tests. Arguments go to ctest.
set -eu
cd "$(dirname "$0")/.."

cmake/packages.sh test
export CMAKE_GENERATOR="${CMAKE_GENERATOR:-Ninja}" # for a new build folder only
cmake -S . -B build -DSLEET_BUILD_TESTS=ON
cmake --build build --parallel "$(nproc)"
# Most suites spend their time waiting for a server or a timer.
ctest --test-dir build --parallel "$((2 * $(nproc)))" --output-on-failure --no-tests=error "$@"
