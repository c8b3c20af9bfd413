#!/bin/sh
# package.sh BUILD DEVICES SECONDS
# Makes the Debian package of a build with tests, and unpacks it. Its programs then run the
# reference workload (10000 devices for 1080 s) at this size, with the checkout and the build hidden.
. "$(dirname "$0")/common.sh"
[ $# = 3 ] || fail "usage: $0 BUILD DEVICES SECONDS"
build=$(cd "$1" && pwd -P)
cd "$work"

cpack --config "$build/CPackConfig.cmake" -G DEB -B "$work"
depends=$(dpkg-deb --field sleet_*.deb Depends)
echo "Depends: $depends"
for package in gcc libc6-dev tzdata libc6 libstdc++6 libzmq5 libsqlite3-0; do
    echo " $depends," | grep -q " ${package}[ ,]" || fail "it does not depend on $package"
done
dpkg-deb --extract sleet_*.deb root

# Runs a command with empty folders mounted over both, where the system lets a user do so.
apart() {
    if unshare --map-root-user --mount true 2>/dev/null; then
        # shellcheck disable=SC2016 # The inner shell expands these.
        unshare --map-root-user --mount sh -ec \
            'mount -t tmpfs none "$1"; mount -t tmpfs none "$2"; shift 2; exec "$@"' \
            sh "$build" "$source" "$@"
    else
        echo "No mount namespace is allowed here: the checkout and the build stay visible." >&2
        "$@"
    fi
}

"$build/bench/workload" gen in "$2" "$3" 1 >counts.json
apart root/usr/bin/sleet-ingest --series temperature=in/temperature.csv \
    --series humidity=in/humidity.csv --series voltage=in/voltage.csv --devices in/devices.db \
    --dedup exact --out rows.csv --out-time ms
"$build/bench/workload" check in rows.csv

apart root/usr/bin/sleet new mine.c
expect_starter apart root/usr/bin/sleet run mine.c
