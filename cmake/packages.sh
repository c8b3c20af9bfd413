#!/bin/sh
# Installs the Debian packages that are missing for a purpose. Each includes those before it.
#   build  the core library and the commands, with every connector
#   test   the servers and tools that the tests start, and Nomad where there is micromamba
#   ci     the checkers that .ci/run calls
# Apart from those:
#   cross  the aarch64 compiler and emulator, with the build packages
set -eu

build="
    gcc g++ libc6-dev make cmake ninja-build pkgconf
    libzmq3-dev libmsgpack-dev libxxhash-dev
    libsqlite3-dev libyajl-dev sqlite3
    libpq-dev libhiredis-dev libmosquitto-dev librdkafka-dev
    dpkg-dev file
    tzdata libmicrohttpd-dev
"
test="
    postgresql pgbouncer redis-server
    mosquitto mosquitto-clients nats-server kcat openssl
    libcunit1-dev libjansson-dev locales
    git
    iproute2 util-linux
    python3 python3-zmq python3-msgpack
    bsdutils chromium curl graphviz prometheus
"
cross="
    gcc-aarch64-linux-gnu g++-aarch64-linux-gnu libc6-dev-arm64-cross qemu-user locales
"
ci="
    clang-format clang-tidy shellcheck pyflakes3
"

case "${1-}" in
build) wanted=$build ;;
test) wanted="$build $test" ;;
ci) wanted="$build $test $ci" ;;
cross) wanted="$build $cross" ;;
*)
    echo "usage: $0 build|test|ci|cross" >&2
    exit 2
    ;;
esac

# Debian has no Nomad. Without one, the test that needs it is skipped.
nomad_home="$(dirname "$0")/../build/nomad"
if [ "$1" = test ] || [ "$1" = ci ]; then
    if command -v micromamba >/dev/null && ! PATH="$PATH:$nomad_home/bin" command -v nomad >/dev/null; then
        echo "Installing Nomad into build/nomad" >&2
        micromamba create -qy -p "$(realpath -m "$nomad_home")" --override-channels -c conda-forge \
            nomad >&2 || [ "$1" = test ]
    fi
fi

if ! command -v apt-get >/dev/null; then
    echo "This system has no apt. Sleet needs its equivalents of: $(echo "$wanted" | xargs)" >&2
    exit 0
fi

missing=
for package in $wanted; do
    dpkg-query -W -f '${db:Status-Status}\n' "$package" 2>/dev/null | grep -qx installed ||
        missing="$missing $package"
done
[ -n "$missing" ] || exit 0

as_root=
[ "$(id -u)" = 0 ] || as_root=sudo
echo "Installing:$missing" >&2
$as_root apt-get update -qq >&2
# shellcheck disable=SC2086 # Each package is an argument.
$as_root env DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends $missing >&2
