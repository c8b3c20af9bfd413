#!/bin/sh
# Cross-compiles for aarch64 in build/aarch64, and runs the unit tests under qemu-user.
# Arguments go to cmake. Debian's arm64 libraries are unpacked there, and not installed.
set -eu
cd "$(dirname "$0")/.."
build=$PWD/build/aarch64
sysroot=$build/sysroot

# The suites that start no other aarch64 program, which would need binfmt_misc.
suites="
    value hash tuple codec number text time table memory
    plan frames batch_emit grouping event_time acking job checkpoint simulation harness
    csv times cell records file_model file_order file_resume file_sink segment_log
    bloom dedup dedup_memory dedup_model merge merger merge_model window_model
    time_heap time_join join_clock join_fill join_plan join_state join_model
    lookup batch_query batch_query_model
"

arm64_apt() {
    apt-get -qq -o APT::Architecture=arm64 -o APT::Architectures=arm64 -o Debug::NoLocking=1 \
        -o Dir::State="$build/apt" -o Dir::State::status=/dev/null -o Dir::Cache="$build/apt" "$@"
}

cmake/packages.sh cross
if [ ! -d "$sysroot" ]; then
    mkdir -p "$build/apt/lists/partial" "$build/apt/archives/partial"
    arm64_apt update
    arm64_apt install --download-only --no-install-recommends libzmq3-dev libmsgpack-dev \
        libxxhash-dev libsqlite3-dev libyajl-dev libcunit1-dev libjansson-dev
    for package in "$build"/apt/archives/*.deb; do dpkg-deb -x "$package" "$sysroot.new"; done
    mv "$sysroot.new" "$sysroot"
fi

cmake -S . -B "$build" -G Ninja --toolchain cmake/aarch64.cmake -DCMAKE_SYSROOT="$sysroot" \
    -DSLEET_BUILD_TESTS=ON -DSLEET_WERROR=ON "$@"
echo "$suites" | xargs printf '%s_test\n' |
    xargs cmake --build "$build" --parallel "$(nproc)" --target sleet_command sleet-ingest
ctest --test-dir "$build" --parallel "$(nproc)" --output-on-failure --no-tests=error \
    -R "^($(echo "$suites" | xargs | tr ' ' '|'))\$"
