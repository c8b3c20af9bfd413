# shellcheck shell=sh
# Sourced by the scripts beside it. Sets $source, and $work, a folder that lasts until they exit.
set -eu
# shellcheck disable=SC2034 # The scripts use it.
source=$(cd "$(dirname "$0")/../.." && pwd -P)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
trap 'exit 1' HUP INT TERM
export SLEET_JOBS_DIR="$work/jobs" XDG_STATE_HOME="$work/state" LC_ALL=C
unset STATE_DIRECTORY

fail() {
    echo "$0: $*" >&2
    exit 1
}

# Runs a command, which must print what the topology of `sleet new` prints.
expect_starter() {
    "$@" >"$work/out"
    printf 'device,celsius\nvalve,34\npump,33\nvalve,34\npump,33\n' | diff - "$work/out" ||
        fail "wrong output from $*"
}

# Each library in the folder must have a soname, and export sleet_ names alone.
expect_tidy_libraries() {
    for library in "$1"/libsleet*.so; do
        readelf -d "$library" | grep -q 'SONAME.*\.so\.[0-9]' || fail "$library has no soname"
        nm -D --defined-only --format=just-symbols "$library" >"$work/names"
        case $library in
        */libsleet_json.so) ;; # JSON is in the core
        *) [ -s "$work/names" ] || fail "$library exports nothing" ;;
        esac
        ! grep -v '^sleet_' "$work/names" || fail "$library exports the names above"
    done
}
