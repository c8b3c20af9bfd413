#!/bin/sh
# exports.sh LIBRARY...: each shared library exports just the names in exports/, the released API.
. "$(dirname "$0")/common.sh"

for library in "$@"; do
    list=tests/install/exports/$(basename "$library" | sed 's/\.so.*//').txt
    [ -f "$source/$list" ] || fail "$list is missing: it lists what $library exports"
    sort "$source/$list" >"$work/released"
    # AddressSanitizer adds a name beside each variable's.
    nm -D --defined-only --format=just-symbols "$library" | sed '/^__odr_asan/d' | sort |
        diff -U0 --label "$list" --label "$library" "$work/released" - ||
        fail "a released name (-) must stay; a new one (+) is for ever: hide it, or add it to $list"
    if readelf -d "$library" | grep -E 'PATH.*(\[:|::|:\])'; then
        fail "$library looks for libraries in the working directory"
    fi
done
