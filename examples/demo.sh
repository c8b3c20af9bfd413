#!/bin/sh
# Installs what is missing, builds, and runs sleet-ingest on two workers over an hour of made-up
# readings. The files stay in build/demo.
set -eu
cd "$(dirname "$0")/.."

cmake/packages.sh build
export CMAKE_GENERATOR="${CMAKE_GENERATOR:-Ninja}" # for a new build folder only
cmake -S . -B build --log-level=WARNING
cmake --build build --parallel "$(nproc)" --target sleet-ingest sleet_command

# readings BASE SEED: 50 devices, one reading a second. Some readings are missing, some are
# sent twice and some come two seconds late; one is garbled, and one comes a minute late.
readings() {
    awk -v base="$1" -v seed="$2" 'BEGIN {
        srand(seed)
        start = 1704067200
        print "device,ts,value"
        for (second = 0; second < 3600; second++) {
            for (device = 1; device <= 50; device++) {
                if (rand() < 0.03) continue
                line = sprintf("pump-%02d,%d,%.1f\n", device, start + second,
                               base + 5 * sin(second / 600 + device) + rand())
                arrival = second + 2 * (rand() < 0.1)
                due[arrival] = due[arrival] line
                if (rand() < 0.05) due[arrival + 3] = due[arrival + 3] line
            }
            printf "%s", due[second]
            delete due[second]
            if (second == 900) print "pump-07,half past nine,20.1"
            if (second == 1800) printf "pump-13,%d.5,%d\n", start + 1740, base
        }
    }'
}

mkdir -p build/demo
cd build/demo
readings 20 1 >temperature.csv
readings 55 2 >humidity.csv
rm -f devices.db
sqlite3 devices.db "
    create table devices(device text primary key, site text);
    with recursive pumps(n) as (values (1) union all select n + 1 from pumps where n < 50)
    insert into devices select printf('pump-%02d', n), 'hall ' || char(65 + n % 3) from pumps"

set -- --series temperature=temperature.csv --series humidity=humidity.csv \
    --devices devices.db --out rows.csv --rejects rejects.jsonl --workers 2
printf '\n$ cd build/demo\n$ ../bin/sleet-ingest %s\n' "$*"
../bin/sleet-ingest "$@" 2>&1
printf '\n$ head rows.csv\n'
head rows.csv
