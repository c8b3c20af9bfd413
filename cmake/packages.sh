#!/bin/sh
# Installs the Debian packages that are missing for a purpose. Each includes those before it.
#   build  the core library and the commands, with every connector
#   test   the servers and tools that the tests start, and Nomad where there is micromamba
#   ci     the checkers that .ci/run calls, and the headers of the benchmarks' peers
# Apart from those:
#   cross  the Arm compilers and emulator, with the build packages
set -eu

# Where releases of Debian and Ubuntu differ, "|" joins the names, and any one of them will do.
build="
    gcc g++ libc6-dev make cmake ninja-build pkgconf
    libzmq3-dev libmsgpack-c-dev|libmsgpack-dev libxxhash-dev
    libsqlite3-dev sqlite3 zlib1g-dev libzstd-dev
    libpq-dev libhiredis-dev libmosquitto-dev librdkafka-dev libcurl4-openssl-dev
    dpkg-dev file
    tzdata libmicrohttpd-dev
"
test="
    postgresql pgbouncer redis-server influxdb victoria-metrics
    mosquitto mosquitto-clients nats-server kcat openssl
    libcunit1-dev libfaketime libjansson-dev locales
    git gzip zstd systemd
    iproute2 util-linux
    python3 python3-zmq python3-msgpack
    bsdutils chromium|chromium-browser chromium-driver|chromium-chromedriver curl graphviz prometheus
"
cross="
    gcc-aarch64-linux-gnu g++-aarch64-linux-gnu libc6-dev-arm64-cross
    gcc-arm-linux-gnueabihf g++-arm-linux-gnueabihf libc6-dev-armhf-cross
    qemu-user locales
"
ci="
    clang-format clang-tidy shellcheck pyflakes3 libbloom-dev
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
    # shellcheck disable=SC2046 # Each of its names is an argument.
    dpkg-query -W -f '${db:Status-Status}\n' $(echo "$package" | tr '|' ' ') 2>/dev/null |
        grep -qx installed || missing="$missing $package"
done
[ -n "$missing" ] || exit 0

as_root=
[ "$(id -u)" = 0 ] || as_root=sudo
echo "Installing:$missing" >&2
$as_root apt-get update -qq >&2

# Debian starts a server as it installs it, some on every address, and again at each boot. The tests
# start their own, on loopback. So a policy forbids the first while apt runs, unless the machine has
# a policy already, and the servers that were just installed are then disabled.
policy=/usr/sbin/policy-rc.d
if [ ! -e $policy ]; then
    trap '$as_root rm -f $policy' EXIT
    trap 'exit 1' HUP INT TERM
    printf '#!/bin/sh\nexit 101\n' | $as_root install -m 755 /dev/stdin $policy
fi
# shellcheck disable=SC2086 # Each package is an argument.
$as_root env DEBIAN_FRONTEND=noninteractive apt-get satisfy -qq --no-install-recommends $missing >&2
for package in $missing; do
    if [ -e "/lib/systemd/system/$package.service" ] && command -v systemctl >/dev/null; then
        $as_root systemctl --quiet disable "$package.service" >&2
    fi
done
