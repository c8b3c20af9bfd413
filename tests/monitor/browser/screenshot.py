#!/usr/bin/env python3
"""Takes the picture of the monitor that the docs show, from a made-up plant with a few faults.

usage: screenshot.py build/bin docs/monitor.png
"""

import math
import sys

from rig import Broker, Browser, Job, Rig, eventually, every, reading

PUMPS = [f"pump-{number:02}" for number in range(1, 49)]
CLOCKS = {"pump-31": 7200, "pump-12": -95}
LAST_SECONDS = {"pump-07": 4, "pump-22": 9}


def start_plant(rig, series):
    broker = Broker(rig)
    rig.write("devices.csv", "device,site\n" + "".join(f"{pump},hall A\n" for pump in PUMPS[:-1]))
    job = Job.ingest(rig, *(f"--series={name}={broker.url}/{name}" for name in series),
                     "--devices", "devices.csv", "--unknown-devices", "reject", "--tolerance", "500ms", "--out", "rows.db")
    job.await_subscriptions(len(series))

    def send(second):
        working = [pump for pump in PUMPS if second <= LAST_SECONDS.get(pump, math.inf)]
        readings = [reading(pump, round(20 + math.sin(second), 1), CLOCKS.get(pump, 0)) for pump in working]
        garbled = [{"device": "pump-19", "ts": "--:--", "value": 0}] if second % 4 == 0 else []
        for name in series:
            broker.publish(name, *readings, *readings[:second % 7], *(garbled if name == series[0] else []))

    every(rig, 1, send)
    return job


def main(bin_folder, picture):
    with Rig(bin_folder) as rig:
        job, browser = start_plant(rig, ["temperature", "pressure"]), Browser(rig)
        browser.open(job)
        eventually(lambda: browser.texts("#silent .name"), lambda names: len(names) == len(LAST_SECONDS))
        browser.emulate(1280, 300)
        browser.emulate(1280, browser.run("return Math.ceil(topology.getBoundingClientRect().bottom) + 11"))
        browser.screenshot(picture)


if __name__ == "__main__":
    main(*sys.argv[1:]) if len(sys.argv) == 3 else sys.exit(__doc__)
