#!/bin/sh
# installed.sh BUILD: installs a finished build, moves the result, and uses it in every way.
. "$(dirname "$0")/common.sh"

# Naming the component spares the manifest of a real install from this build.
cmake --install "$1" --prefix "$work/first" --component Unspecified >/dev/null
prefix=$work/moved
mv "$work/first" "$prefix"
lib=$(dirname "$(find "$prefix" -name libsleet.so)")
connectors=$(find "$lib" -name 'libsleet_*.so' | sed 's/.*libsleet_\(.*\)\.so$/\1/' | sort)
cd "$work"
cp -r "$source/tests/install/user" .

echo "== libraries"
expect_tidy_libraries "$lib"
! readelf -d "$prefix"/bin/* "$lib"/*.so | grep -E 'PATH.*(\[|:)/' || fail "an absolute search path"
! grep -rF -e "$source" -e "$1" "$lib/cmake" "$lib/pkgconfig" || fail "a path into the checkout"

echo "== find_package"
cp "$source/runtime/cli/command/starter.c" user
cmake -S user -B found -DCMAKE_PREFIX_PATH="$prefix" -DCONNECTORS="$(echo "$connectors" | paste -sd ';')"
cmake --build found
expect_starter found/mine
! cmake -S user -B found -DCONNECTORS=pigeon >log 2>&1 || fail "found a connector that is not there"
grep -q 'without the connector "pigeon"' log

echo "== pkg-config"
export PKG_CONFIG_PATH="$lib/pkgconfig"
echo "$connectors" | sed 's/^./sleet-&/' | xargs pkg-config --cflags --libs sleet >flags
xargs cc user/*.c -o configured <flags
expect_starter env LD_LIBRARY_PATH="$lib" ./configured

if [ -e "$lib/libsleet_http.so" ]; then
    for program in found/mine ./configured; do
        LD_LIBRARY_PATH="$lib" $program --monitor 0 2>&1 | grep -q 'monitor at http' ||
            fail "$program has no monitor"
    done
fi

echo "== the sleet command, through a link to an oddly named folder"
mv "$prefix" "$work/a b,c"
ln -s "$work/a b,c/bin/sleet" sleet
./sleet new mine.c
expect_starter ./sleet run mine.c --workers 2
"$work/a b,c/bin/sleet-ingest" --version >moved
"$1/bin/sleet-ingest" --version | diff - moved || fail "sleet-ingest has lost connectors"
