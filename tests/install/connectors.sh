#!/bin/sh
# connectors.sh SLEET-INGEST LIBSLEET: a job loads just the connectors that it uses, and one that is
# missing is named with its package.
. "$(dirname "$0")/common.sh"
ingest=$1
cd "$work"
printf 'device,ts,value\np1,1,7\n' >a.csv

# Prints the connectors that any process of the job loads.
loaded_by() {
    LD_DEBUG=files "$ingest" --series a=a.csv "$@" 2>log || fail "$* failed"
    sed -n 's/.*calling init: .*libsleet_\([a-z]*\)\.so.*/\1/p' log | sort -u | xargs
}
[ "$(loaded_by --out rows.csv)" = "" ] || fail "a job on files loads a connector"
[ "$(loaded_by --out rows.db)" = sqlite ] || fail "a job on SQLite does not load that alone"

mkdir alone
cp "$2" alone
export LD_LIBRARY_PATH="$work/alone"
"$ingest" --version | grep -qx 'connectors: JSON CSV ZeroMQ' || fail "--version lists what is missing"
"$ingest" --series a=a.csv --out - --out-time s | grep -qx p1,1,7 || fail "the core is not enough"

expect_missing() {
    connector=$1 package=$2
    shift 2
    code=0
    "$ingest" --series a=a.csv "$@" 2>log || code=$?
    [ $code = 2 ] || fail "$* gave exit code $code"
    grep -q "sleet::$connector, .* $package .*/alone/libsleet_$connector\.so" log ||
        fail "$* said: $(cat log)"
}
expect_missing sqlite libsqlite3-dev --out other.db
expect_missing postgres libpq-dev --out postgresql://127.0.0.1:1/rows
expect_missing redis libhiredis-dev --out - --devices redis://127.0.0.1:1
expect_missing influx libcurl4-openssl-dev --out influx://127.0.0.1:1/rows
expect_missing mqtt libmosquitto-dev --out - --series b=mqtt://127.0.0.1:1/b
expect_missing kafka librdkafka-dev --out kafka://127.0.0.1:1/rows
expect_missing http libmicrohttpd-dev --out - --monitor 0
