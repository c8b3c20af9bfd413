#!/bin/sh
# headers.sh INCLUDE: each public header compiles alone, as C11 and as C++11, with C linkage.
. "$(dirname "$0")/common.sh"
cd "$work"

for header in "$1"/sleet/*.h; do
    name=$(basename "$header" .h)
    printf '#include <sleet/%s.h>\n' "$name" "$name" >"$name.c"
    echo 'extern int not_empty;' >>"$name.c"
done
strictly() {
    "$@" -fsyntax-only -Wall -Wextra -Wpedantic -Wshadow -Wconversion -Werror
}
strictly cc -std=c11 -I"$1" ./*.c
strictly c++ -std=c++11 -I"$1" -x c++ ./*.c

printf '#include <sleet/sleet.h>\nconst char *v = sleet_version();\n' |
    c++ -I"$1" -x c++ -c - -o call.o
nm -u call.o | grep -q ' sleet_version$' || fail "C++ does not see C linkage"
