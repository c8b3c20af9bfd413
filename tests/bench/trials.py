"""The things that are run. A trial checks its output and returns {figure: (value, unit)}."""

import copy
import json
import math
import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import measure

HERE = Path(__file__).resolve().parent
PEERS = HERE.parents[2] / "shared" / "peers"
SERIES = ["temperature", "humidity", "voltage"]
DEFAULT_FALSE_POSITIVE_RATE = 1e-6

# Devices and seconds. With ten times the devices, five dedup windows are enough.
SHAPES = {
    "reference": (10_000, 1080),
    "longer": (10_000, 10_800),
    "wider": (100_000, 324),
    "tiny": (10, 4),
}


class Bench:
    def __init__(self, build, folder, scale):
        self.build, self.folder, self.scale = build, folder, scale
        self.out = folder / "out.csv"
        self.summary = folder / "summary.json"
        self.state = folder / "state"
        self.counts = {}
        self.peers_ready = {}

    def workload(self, *arguments):
        result = subprocess.run([self.build / "bench/workload", *map(str, arguments)],
                                stdout=subprocess.PIPE, text=True)
        if result.returncode:
            sys.exit(f"workload {arguments[0]}: {result.stdout}")
        return result.stdout

    def inputs(self, shape):
        if shape not in self.counts:
            devices, seconds = SHAPES[shape]
            if shape != "tiny":
                devices = max(1, round(devices * self.scale))
            made = self.workload("gen", self.folder / shape, devices, seconds, 1)
            self.counts[shape] = json.loads(made)
        return self.folder / shape

    def json_lines(self, csv):
        lines = csv.with_suffix(".jsonl")
        program = r'NR > 1 { printf "{\"device\":\"%s\",\"ts\":%s,\"value\":%s}\n", $1, $2, $3 }'
        if not lines.exists():
            with lines.open("w") as out:
                subprocess.run(["awk", "-F,", program, csv], stdout=out, check=True)
        return lines

    def warm(self, shape, pattern="*.csv"):
        """Reads the input, so that every run finds it in the page cache."""
        files = self.inputs(shape).glob(pattern)
        subprocess.run(["cat", *files], stdout=subprocess.DEVNULL, check=True)

    def clear(self):
        self.out.unlink(missing_ok=True)
        shutil.rmtree(self.state, ignore_errors=True)

    def ingest_command(self, shape, flags, as_json=False):
        inputs = self.inputs(shape)
        command = [self.build / "bin/sleet-ingest", "--devices", inputs / "devices.db",
                   "--out", self.out, "--out-time", "ms", "--summary", self.summary, *flags]
        for name in SERIES:
            csv = inputs / f"{name}.csv"
            command += ["--series", f"{name}={self.json_lines(csv) if as_json else csv}"]
        return command

    def check_ingest(self, shape, exact):
        """The Bloom filter may lose its stated rate and three standard deviations."""
        expected, summary = self.counts[shape], json.loads(self.summary.read_text())
        mean = 0 if exact else DEFAULT_FALSE_POSITIVE_RATE * expected["read"]
        lost = summary["duplicates"] - expected["duplicates"]
        if (summary["read"] != expected["read"] or summary["late"]
                or not 0 <= lost <= math.ceil(mean + 3 * math.sqrt(mean))):
            sys.exit(f"the summary {summary} does not fit the input {expected}")
        self.workload("check", self.inputs(shape), self.out, lost)
        return summary

    def ingest(self, *flags, shape="reference", as_json=False):
        self.clear()
        command = self.ingest_command(shape, flags, as_json)
        self.warm(shape, "*.jsonl" if as_json else "*.csv")
        figures = measure.cost(command)
        read = self.check_ingest(shape, exact="exact" in flags)["read"]
        return figures | {"per reading": (figures["wall"][0] * 1e9 / read, "ns")}

    def two_jobs(self):
        """Two jobs side by side, which share nothing: the most that a second core can give."""
        twin = copy.copy(self)
        twin.out, twin.summary = self.folder / "twin.csv", self.folder / "twin.json"
        commands = [bench.ingest_command("reference", []) for bench in (self, twin)]
        self.clear()
        self.warm("reference")
        os.sync()
        began = time.monotonic()
        with measure.running(commands[0]), measure.running(commands[1]):
            pass
        wall = time.monotonic() - began
        for bench in (self, twin):
            bench.check_ingest("reference", exact=False)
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
        self.clear()
        self.warm(shape)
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
        half = self.counts["reference"]["read"] * 9  # the output has about 18 bytes a reading
        self.clear()
        self.warm("reference")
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
        if self.check_ingest("reference", exact=True)["restarts"] != 1:
            sys.exit("the job was not restarted once")
        return {"output resumes": (resumed - killed, "s"), "caught up": (caught_up - killed, "s")}


# In the order in which a round runs them, so that each stands next to what it is compared with.
TRIALS = {
    "flink": lambda bench: bench.peer("flink"),
    "default": lambda bench: bench.ingest(),
    "exact": lambda bench: bench.ingest("--dedup", "exact"),
    "2 workers": lambda bench: bench.ingest("--workers", "2"),
    "2 jobs": Bench.two_jobs,
    "checkpoints": lambda bench: bench.ingest("--state", bench.state),
    "flink checkpoints": lambda bench: bench.peer("flink", "--checkpoints"),
    "json": lambda bench: bench.ingest(as_json=True),
    "longer": lambda bench: bench.ingest(shape="longer"),
    "wider": lambda bench: bench.ingest(shape="wider"),
    "duckdb": lambda bench: bench.peer("duckdb"),
    "recovery": Bench.recovery,
    "start": lambda bench: bench.ingest("--workers", "2", shape="tiny"),
    "flink start": lambda bench: bench.peer("flink", shape="tiny"),
    "idle": Bench.idle,
    "heap": lambda bench: bench.script("heap"),
    "bloom": lambda bench: bench.script("bloom"),
    "lookup": lambda bench: bench.script("lookup"),
    "link": lambda bench: bench.script("link"),
    "mqtt": lambda bench: bench.script("mqtt"),
}
