#!/bin/sh
# Cross-compiles for the target that this script is named after, aarch64 or armhf, in build/TARGET,
# and runs the unit tests under qemu-user. Arguments go to cmake. The target's Debian libraries are
# unpacked in that folder, and not installed.
set -eu
cd "$(dirname "$0")/.."
target=$(basename "$0" .sh)
architecture=$(echo "$target" | sed s/aarch64/arm64/)
build=$PWD/build/$target
sysroot=$build/sysroot

# The suites that start no other Arm program, which would need binfmt_misc.
suites="
    value hash tuple batch codec number text time table memory
    plan frames fault batch_emit keyed grouping event_time acking job checkpoint simulation harness
    csv times cell records points file_dialects file_model file_order file_resume file_sink segment_log
    bloom dedup dedup_filters dedup_model merge merger merge_model window_model window_live
    time_heap time_join join_clock join_fill join_live join_plan join_state join_model
    lookup batch_query batch_query_model
"

target_apt() {
    apt-get -qq -o APT::Architecture="$architecture" -o APT::Architectures="$architecture" \
        -o Debug::NoLocking=1 -o Dir::State="$build/apt" -o Dir::State::status=/dev/null \
        -o Dir::Cache="$build/apt" "$@"
}

cmake/packages.sh cross
if [ ! -d "$sysroot" ]; then
    mkdir -p "$build/apt/lists/partial" "$build/apt/archives/partial"
    target_apt update
    target_apt install --download-only --no-install-recommends libzmq3-dev libmsgpack-dev \
        libxxhash-dev libsqlite3-dev libcunit1-dev libjansson-dev zlib1g-dev libzstd-dev
    for package in "$build"/apt/archives/*.deb; do dpkg-deb -x "$package" "$sysroot.new"; done
    mv "$sysroot.new" "$sysroot"
fi

cmake -S . -B "$build" -G Ninja --toolchain "cmake/$target.cmake" -DCMAKE_SYSROOT="$sysroot" \
    -DSLEET_BUILD_TESTS=ON -DSLEET_WERROR=ON "$@"
echo "$suites" | xargs printf '%s_test\n' |
    xargs cmake --build "$build" --parallel "$(nproc)" --target sleet_command sleet-ingest
ctest --test-dir "$build" --parallel "$(nproc)" --output-on-failure --no-tests=error \
    -R "^($(echo "$suites" | xargs | tr ' ' '|'))\$"
