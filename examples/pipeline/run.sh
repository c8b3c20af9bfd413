#!/usr/bin/env bash
# Starts a broker on loopback, the pipeline and two simulated pumps, and shows the rows.
#   examples/pipeline/run.sh [PROGRAM [PORT]]
# It needs mosquitto, mosquitto_pub and sqlite3, and leaves nothing behind.
set -eu
program=$(realpath "${1:-$(dirname "$0")/../../build/bin/example-pipeline}")
port=${2:-18830}
export PLANT_BROKER=mqtt://127.0.0.1:$port PATH=$PATH:/usr/sbin

work=$(mktemp -d)
trap 'kill $(jobs -p) 2>/dev/null || true; wait; rm -rf "$work"' EXIT
cd "$work"

# Runs a command until it succeeds, for half a minute and while both programs live.
await() {
    for _ in {1..300}; do
        "$@" 2>/dev/null && return
        kill -0 "$broker" ${job:+"$job"} 2>/dev/null || break
        sleep 0.1
    done
    echo "Gave up waiting for: $*" >&2
    cat ./*.log >&2
    exit 1
}
broker_runs() { grep -q running broker.log; }
job_listens() { [ "$(grep -c 'subscribed to' job.log)" -ge 2 ]; }
rows_are_in() { [ "$(sqlite3 -readonly rows.db 'select count(*) from readings')" -ge "$1" ]; }
send() { mosquitto_pub -L "$PLANT_BROKER/plant/$1" -q 1 -m "$2"; }

printf '%s\n' "listener $port 127.0.0.1" 'allow_anonymous true' 'max_queued_messages 0' >broker.conf
mosquitto -c broker.conf 2>broker.log &
broker=$!
await broker_runs

sqlite3 plant.db "create table devices (device text primary key, site text);
                  insert into devices values ('pump-1', 'north'), ('pump-2', 'south');"
"$program" --state state 2>job.log &
job=$!
await job_listens

# Eight seconds of readings, as fast as they can be sent. Each flow is read 0.2 s after its
# temperature. One reading is sent twice, one never, and one message is garbled.
start=$(($(date +%s) - 8))
for second in {0..7}; do
    for pump in 1 2; do
        ts=$((start + second))
        temp="{\"ts\": $ts, \"celsius\": $((20 * pump + second)).5}"
        send "pump-$pump/temp" "$temp"
        case $pump@$second in
        1@1) send pump-1/temp "$temp" ;;
        2@1) send pump-2/temp '{"ts": oops' ;;
        2@2) continue ;;
        esac
        send "pump-$pump/flow" "{\"ts\": $ts.2, \"litres\": $((100 * pump + second))}"
    done
done

# A live row waits up to 5 s for its partners. The stop keeps the rows that are still open in the
# state folder, for the next run to complete.
await rows_are_in 10
kill -INT "$job"
wait "$job"
sqlite3 -header -column rows.db 'select * from readings order by ts, device'
echo
cat rejects.jsonl
echo
cat job.log
