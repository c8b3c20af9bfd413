#!/bin/sh
# Builds a user's project that fetches Sleet from a git URL, where no connector's library is found.
. "$(dirname "$0")/common.sh"
cd "$work"

git init -q -b main sleet
(cd "$source" && cp -r CMakeLists.txt cmake tuple runtime operators examples "$work/sleet")
git -C sleet add .
git -C sleet -c user.name=test -c user.email=test@example.com -c commit.gpgsign=false commit -qm test

mkdir packages
for folder in $(pkg-config --variable pc_path pkg-config | tr : ' '); do
    [ ! -d "$folder" ] || cp -rnL "$folder/." packages
done
(cd packages && rm -f sqlite3.pc libpq.pc hiredis.pc libcurl.pc libmosquitto.pc rdkafka.pc libmicrohttpd.pc)
export PKG_CONFIG_LIBDIR="$work/packages"

cp -r "$source/tests/install/user" .
cp "$source/runtime/cli/command/starter.c" user
cmake -S user -B build -DSLEET_URL="file://$work/sleet" -DSLEET_WERROR=ON
cmake --build build --parallel "$(nproc)"
built=build/_deps/sleet-build
expect_starter build/mine
expect_tidy_libraries "$(dirname "$(find $built -name libsleet.so)")"
[ -z "$(find $built -name 'libsleet_*' ! -name 'libsleet_json.*')" ] || fail "a connector was built"
[ ! -e $built/bin/sleet-ingest ] || fail "programs were built unasked"

echo "== Sleet's own programs, without connectors"
cmake -S user -B build -DSLEET_BUILD_PROGRAMS=ON
cmake --build build --parallel "$(nproc)"
expect_starter $built/bin/sleet run user/starter.c
printf 'device,ts,value\np1,1,7\n' | $built/bin/sleet-ingest --series a=- --out - --out-time s |
    grep -qx p1,1,7 || fail "sleet-ingest lost its row"
