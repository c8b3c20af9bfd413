"""The things that are run. A trial checks its output and returns {figure: (value, unit)}."""

import collections
import copy
import json
import math
import os
import re
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

import builds
import measure

HERE = Path(__file__).resolve().parent
PEERS = HERE.parents[2] / "shared" / "peers"
SERIES = ["temperature", "humidity", "voltage"]
RELEASE_FALSE_POSITIVE_RATE = 1e-6

LATENESS = ["--lateness", "5s"]
TOLERANCE = ["--tolerance", "200ms"]
KEY_CLOCKS = ["--clock", "device"]
FLEET = [*LATENESS, *TOLERANCE, *KEY_CLOCKS]

# Each habit of real devices, with the flags that it calls for.
TRAITS = {"ids": [], "iso": [], "floats": [], "jitter": TOLERANCE, "clocks": KEY_CLOCKS,
          "outages": KEY_CLOCKS}


class Shape(NamedTuple):
    devices: int
    seconds: int
    traits: tuple = ()
    shuffled: bool = False


SHAPES = {
    "reference": Shape(10_000, 1080),
    "json": Shape(10_000, 1080, ("json",)),
    "longer": Shape(10_000, 10_800),
    "wider": Shape(100_000, 324),  # five dedup windows are enough
    "tiny": Shape(10, 4),
    "plain": Shape(10_000, 360),
    **{trait: Shape(10_000, 360, (trait,)) for trait in [*TRAITS, "fleet"]},
    "fleet json": Shape(10_000, 360, ("fleet", "json")),
    "fleet long": Shape(10_000, 360, ("fleet", "long")),
    "shuffled": Shape(10_000, 360, shuffled=True),
    "longer shuffled": Shape(10_000, 3600, shuffled=True),
    "longer fleet": Shape(10_000, 3600, ("fleet",)),
}


def shuffle_lines(path):
    """Keeps the header first. The file's own bytes are the source of chance, so it is repeatable."""
    script = '{ head -1 "$0"; tail -n +2 "$0" | shuf --random-source="$0"; } > "$0.new"'
    subprocess.run(["sh", "-ec", script + '; mv "$0.new" "$0"', path], check=True)


def swap_third_and_fourth_columns(path):
    """Metrics are sorted by name, and the checker wants temperature before humidity."""
    script = """awk -F, -v OFS=, '{ third = $3; $3 = $4; $4 = third } 1' "$0" > "$0.new" """
    subprocess.run(["sh", "-ec", script + '; mv "$0.new" "$0"', path], check=True)


class Bench:
    def __init__(self, build, release, folder, inputs_folder, scale):
        self.build, self.release, self.scale = build, release, scale
        self.folder, self.inputs_folder = folder, inputs_folder
        self.out = folder / "out.csv"
        self.rejects = folder / "rejects.jsonl"
        self.summary = folder / "summary.json"
        self.state = folder / "state"
        self.peers_ready = {}

    def workload(self, *arguments):
        result = subprocess.run([self.build / "bench/workload", *map(str, arguments)],
                                stdout=subprocess.PIPE, text=True)
        if result.returncode:
            sys.exit(f"workload {arguments[0]}: {result.stdout}")
        return result.stdout

    def inputs(self, shape):
        """The shape's folder. Its counts are written last, so a folder that has them is whole."""
        devices, seconds, traits, shuffled = SHAPES[shape]
        if shape != "tiny":
            devices = max(1, round(devices * self.scale))
        name = "-".join([f"{devices}x{seconds}", *traits]) + ("-shuffled" if shuffled else "")
        folder = self.inputs_folder / name
        if not (folder / "counts.json").exists():
            counts = self.workload("gen", folder, devices, seconds, 1, *traits)
            if shuffled:
                for series in SERIES:
                    shuffle_lines(folder / f"{series}.csv")
            (folder / "counts.json").write_text(counts)
        return folder

    def counts(self, shape):
        return json.loads((self.inputs(shape) / "counts.json").read_text())

    def series_files(self, shape):
        if "long" in SHAPES[shape].traits:
            return {"all": self.inputs(shape) / "readings.csv"}
        suffix = ".jsonl" if "json" in SHAPES[shape].traits else ".csv"
        return {name: self.inputs(shape) / (name + suffix) for name in SERIES}

    def prepare(self, shape):
        """Removes the last run's output, and reads the input into the page cache."""
        self.clear()
        subprocess.run(["cat", *self.series_files(shape).values()], stdout=subprocess.DEVNULL,
                       check=True)

    def clear(self):
        self.out.unlink(missing_ok=True)
        self.rejects.unlink(missing_ok=True)
        shutil.rmtree(self.state, ignore_errors=True)

    def ingest_command(self, shape, flags, build=None):
        command = [(build or self.build) / "bin/sleet-ingest",
                   "--devices", self.inputs(shape) / "devices.db",
                   "--out", self.out, "--out-time", "ms", "--summary", self.summary, *flags]
        for name, path in self.series_files(shape).items():
            command += ["--series", f"{name}={path}"]
        return command

    def check_counts(self, shape, counts, may_lose=0):
        """Returns how many readings were lost, each of which shows as one duplicate too many."""
        expected = self.counts(shape)
        lost = counts["duplicates"] - expected["duplicates"]
        if counts["read"] != expected["read"] or counts["late"] or not 0 <= lost <= may_lose:
            sys.exit(f"the counts {counts} do not fit the input {expected}")
        return lost

    def check_ingest(self, shape, filled=False):
        summary = json.loads(self.summary.read_text())
        self.check_counts(shape, summary)
        if "long" in SHAPES[shape].traits:
            swap_third_and_fourth_columns(self.out)
        self.workload("check-filled" if filled else "check", self.inputs(shape), self.out)
        return summary

    def ingest(self, *flags, shape="reference"):
        self.prepare(shape)
        figures = measure.cost(self.ingest_command(shape, flags))
        read = self.check_ingest(shape, filled="--fill" in flags)["read"]
        return figures | {"per reading": (figures["wall"][0] * 1e9 / read, "ns")}

    def with_rejects(self):
        """The file must have a line for each duplicate, and no other."""
        figures = self.ingest(*LATENESS, "--rejects", self.rejects, shape="plain")
        with self.rejects.open() as lines:
            reasons = collections.Counter(json.loads(line)["reason"] for line in lines)
        if reasons != {"duplicate": self.counts("plain")["duplicates"]}:
            sys.exit(f"the rejects {dict(reasons)} do not fit the input {self.counts('plain')}")
        return figures

    def released(self):
        """Its Dedup trusts the Bloom filter, and may lose that rate and 3 standard deviations."""
        self.release = self.release or builds.release()
        self.prepare("plain")
        figures = measure.cost(self.ingest_command("plain", LATENESS, self.release))
        mean = RELEASE_FALSE_POSITIVE_RATE * self.counts("plain")["read"]
        lost = self.check_counts("plain", json.loads(self.summary.read_text()),
                                 may_lose=math.ceil(mean + 3 * math.sqrt(mean)))
        self.workload("check", self.inputs("plain"), self.out, lost)
        return figures | {"lost": (lost, "readings")}

    def by_hand(self, file, shape, *arguments):
        """A program that was written for this one job. No figures where it is absent."""
        source, program = PEERS / "by-hand" / file, self.folder / Path(file).stem
        if not source.exists():
            return {}
        if not program.exists():
            builds.single_file(source, program)
        self.prepare(shape)
        log = self.folder / "by-hand.log"
        figures = measure.cost([program, self.inputs(shape), self.out, *arguments], log)
        counts = re.findall(r"(\w+) (\d+)", log.read_text())
        self.check_counts(shape, {name: int(count) for name, count in counts})
        self.workload("check", self.inputs(shape), self.out)
        return figures

    def two_jobs(self):
        """Two jobs side by side, which share nothing: the most that a second core can give."""
        twin = copy.copy(self)
        twin.out, twin.summary = self.folder / "twin.csv", self.folder / "twin.json"
        commands = [bench.ingest_command("reference", LATENESS) for bench in (self, twin)]
        self.prepare("reference")
        os.sync()
        began = time.monotonic()
        with measure.running(commands[0]), measure.running(commands[1]):
            pass
        wall = time.monotonic() - began
        for bench in (self, twin):
            bench.check_ingest("reference")
        twin.clear()
        return {"wall for each": (wall / 2, "s")}

    def peer(self, name, *flags, shape="reference"):
        """No figures where the peer is absent or cannot be installed."""
        script = PEERS / name / "run"
        if name not in self.peers_ready:
            self.peers_ready[name] = (script.exists() and subprocess.run(
                [script, "--prepare"], stdout=sys.stderr).returncode == 0)
        if not self.peers_ready[name]:
            return {}
        self.prepare(shape)
        figures = measure.cost([script, self.inputs(shape), self.out, *flags])
        self.workload("check", self.inputs(shape), self.out)
        return figures

    def script(self, name):
        """Runs NAME/run, which prints lines of name, value and unit with tabs between them."""
        environment = {"SLEET_BUILD": str(self.build), "SLEET_BENCH_SCALE": str(self.scale)}
        result = subprocess.run([HERE / name / "run"], env=os.environ | environment,
                                stdout=subprocess.PIPE, text=True)
        if result.returncode:
            sys.exit(f"{HERE / name / 'run'} failed")
        lines = (line.split("\t") for line in result.stdout.splitlines())
        return {figure.removeprefix(name).lstrip(): (float(value), unit)
                for figure, value, unit in lines}

    def idle(self):
        """Two workers that have read a few lines from a pipe, and wait for more."""
        seconds = max(1, 10 * self.scale)
        command = [self.build / "bin/sleet-ingest", "--series", "a=-", "--out", self.out,
                   "--workers", "2"]
        self.clear()
        with measure.running(command, stdin=subprocess.PIPE) as job:
            job.stdin.write(b"device,ts,value\np1,10,1\np1,20,2\n")
            job.stdin.flush()
            time.sleep(1)
            before = measure.tree_cpu_seconds(job.pid)
            time.sleep(seconds)
            busy = measure.tree_cpu_seconds(job.pid) - before
            figures = {
                "CPU": (100 * busy / seconds, "% of a core"),
                "memory": (measure.tree_mib(job.pid, "smaps_rollup", "Pss"), "MiB"),
                "memory, shared pages counted in each process":
                    (measure.tree_mib(job.pid, "status", "VmRSS"), "MiB"),
            }
        if len(self.out.read_text().splitlines()) != 3:
            sys.exit("the idle job lost a row")
        return figures

    def await_output(self, job, condition):
        """Returns the output's size once `condition` holds for it and the size before it."""
        before = math.inf
        while job.poll() is None:
            size = self.out.stat().st_size if self.out.exists() else 0
            if condition(size, before):
                return size
            before = size
            time.sleep(0.0005)
        sys.exit("the job ended before its recovery was seen; use a greater --scale")

    def recovery(self):
        """Kills a worker when half the rows are written."""
        flags = ["--workers", "2", "--state", self.state, "--dedup", "exact"]
        command = self.ingest_command("reference", flags)
        half = self.counts("reference")["read"] * 9  # the output has about 18 bytes a reading
        self.prepare("reference")
        with measure.running(command) as job:
            reached = self.await_output(job, lambda size, _: size > half)
            workers = measure.children(job.pid)
            killed = time.monotonic()
            os.kill(workers[-1], signal.SIGKILL)
            self.await_output(job, lambda *_: set(measure.children(job.pid)) - set(workers))
            self.await_output(job, lambda size, before: size > before)
            resumed = time.monotonic()
            self.await_output(job, lambda size, _: size > reached)
            caught_up = time.monotonic()
        if self.check_ingest("reference")["restarts"] != 1:
            sys.exit("the job was not restarted once")
        return {"output resumes": (resumed - killed, "s"), "caught up": (caught_up - killed, "s")}


def trait_alone(trait):
    return lambda bench: bench.ingest(*LATENESS, *TRAITS[trait], shape=trait)


# In the order in which a round runs them, so that each stands next to what it is compared with.
TRIALS = {
    "flink": lambda bench: bench.peer("flink"),
    "default": lambda bench: bench.ingest(),
    "one pass": lambda bench: bench.ingest(*LATENESS),
    "2 workers": lambda bench: bench.ingest(*LATENESS, "--workers", "2"),
    "2 jobs": Bench.two_jobs,
    "checkpoints": lambda bench: bench.ingest("--state", bench.state),
    "flink checkpoints": lambda bench: bench.peer("flink", "--checkpoints"),
    "json": lambda bench: bench.ingest(shape="json"),
    "longer": lambda bench: bench.ingest(shape="longer"),
    "wider": lambda bench: bench.ingest(shape="wider"),
    "duckdb": lambda bench: bench.peer("duckdb"),
    "reference.c": lambda bench: bench.by_hand("reference.c", "plain"),
    "release": Bench.released,
    "plain": lambda bench: bench.ingest(*LATENESS, shape="plain"),
    "any order": lambda bench: bench.ingest(shape="plain"),
    "shuffled": lambda bench: bench.ingest(shape="shuffled"),
    "longer shuffled": lambda bench: bench.ingest(shape="longer shuffled"),
    **{trait: trait_alone(trait) for trait in TRAITS},
    "fill": lambda bench: bench.ingest(*LATENESS, "--fill", "previous", shape="plain"),
    "rejects": Bench.with_rejects,
    "fleet.cc": lambda bench: bench.by_hand("fleet.cc", "fleet", 200),
    "fleet": lambda bench: bench.ingest(*FLEET, shape="fleet"),
    "fleet 2 workers": lambda bench: bench.ingest(*FLEET, "--workers", "2", shape="fleet"),
    "fleet json": lambda bench: bench.ingest(*FLEET, shape="fleet json"),
    "fleet long": lambda bench: bench.ingest(*FLEET, "--metric", "metric", shape="fleet long"),
    "longer fleet": lambda bench: bench.ingest(*FLEET, shape="longer fleet"),
    "recovery": Bench.recovery,
    "start": lambda bench: bench.ingest("--workers", "2", shape="tiny"),
    "flink start": lambda bench: bench.peer("flink", shape="tiny"),
    "idle": Bench.idle,
    "keyed": lambda bench: bench.script("keyed"),
    "upkeep": lambda bench: bench.script("upkeep"),
    "heap": lambda bench: bench.script("heap"),
    "bloom": lambda bench: bench.script("bloom"),
    "lookup": lambda bench: bench.script("lookup"),
    "link": lambda bench: bench.script("link"),
    "arrival": lambda bench: bench.script("arrival"),
    "mqtt": lambda bench: bench.script("mqtt"),
    "merge": lambda bench: bench.script("merge"),
    "influx": lambda bench: bench.script("influx"),
}

# These are slow, and only their memory is judged, which hardly varies between runs.
FIRST_ROUND_ONLY = {"longer fleet", "longer shuffled"}
