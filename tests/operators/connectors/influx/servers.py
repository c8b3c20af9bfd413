#!/usr/bin/env python3
"""InfluxDB and VictoriaMetrics on loopback, for the tests and the benchmark.

  servers.py serve KIND PORT FOLDER        becomes the server, with its files in FOLDER
  servers.py await KIND PORT               returns once it answers and has the database "plant"
  servers.py read KIND PORT MEASUREMENT SEPARATOR COLUMN...
                                           prints a line for each series and time, in order

KIND is influxdb or victoria-metrics. The column "ts" is the time in milliseconds.
"""

import json
import os
import sys
import time
import urllib.parse
import urllib.request
from pathlib import Path

DATABASE = "plant"
PATIENCE_S = 120

# Debian's build has the second of these settings, and the makers' the first.
INFLUXDB_SETTINGS = """
reporting-disabled = true
reporting-enabled = false
bind-address = "127.0.0.1:0"
[meta]
dir = "{folder}/meta"
[data]
dir = "{folder}/data"
wal-dir = "{folder}/wal"
query-log-enabled = false
[monitor]
store-enabled = false
[http]
bind-address = "127.0.0.1:{port}"
log-enabled = false
"""


def command(kind, port, folder):
    Path(folder).mkdir(exist_ok=True)
    if kind == "victoria-metrics":
        return [kind, f"-httpListenAddr=127.0.0.1:{port}", f"-storageDataPath={folder}",
                "-retentionPeriod=100y", "-dedup.minScrapeInterval=1ms", "-memory.allowedBytes=128MB"]
    settings = Path(folder, "influxdb.conf")
    settings.write_text(INFLUXDB_SETTINGS.format(folder=folder, port=port))
    return ["influxd", "run", "-config", str(settings)]


def post(port, path, form):
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with direct.open(f"http://127.0.0.1:{port}{path}", urllib.parse.urlencode(form).encode(),
                     PATIENCE_S) as answer:
        return answer.read().decode()


def query(port, statement):
    """InfluxDB's series for a statement."""
    answer = post(port, "/query", {"db": DATABASE, "epoch": "ms", "q": statement})
    result = json.loads(answer)["results"][0]
    if "error" in result:
        sys.exit(result["error"])
    return result.get("series", [])


def await_ready(kind, port):
    give_up_at = time.monotonic() + PATIENCE_S
    while True:
        try:
            if kind == "influxdb":
                return query(port, f"CREATE DATABASE {DATABASE}")
            return post(port, "/health", {})
        except OSError:
            if time.monotonic() > give_up_at:
                raise
            time.sleep(0.02)


def influxdb_rows(port, measurement):
    for series in query(port, f"SELECT * FROM {json.dumps(measurement)} GROUP BY *"):
        for values in series["values"]:
            yield series.get("tags", {}) | dict(zip(["ts", *series["columns"][1:]], values))


def victoria_rows(port, measurement):
    """It keeps each field as a metric of its own, named MEASUREMENT_FIELD."""
    post(port, "/internal/force_flush", {})
    rows = {}
    for line in post(port, "/api/v1/export", {"match[]": '{__name__!=""}'}).split("\n")[:-1]:
        series = json.loads(line)
        tags = series["metric"]
        name = tags.pop("__name__")
        if name.startswith(measurement + "_"):
            for ts, value in zip(series["timestamps"], series["values"]):
                row = rows.setdefault((frozenset(tags.items()), ts), tags | {"ts": ts})
                row[name.removeprefix(measurement + "_")] = value
    return rows.values()


def read(kind, port, measurement, separator, *columns):
    rows = (influxdb_rows if kind == "influxdb" else victoria_rows)(port, measurement)
    for row in sorted(rows, key=lambda row: row["ts"]):
        cells = (row.get(column) for column in columns)
        line = separator.join("" if cell is None else str(cell) for cell in cells)
        sys.stdout.buffer.write(line.encode() + b"\n")


def serve(kind, port, folder):
    words = command(kind, port, folder)
    os.execvp(words[0], words)


if __name__ == "__main__":
    {"serve": serve, "await": await_ready, "read": read}[sys.argv[1]](*sys.argv[2:])
