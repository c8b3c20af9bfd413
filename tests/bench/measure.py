"""What a command and all its descendants cost, as /proc and wait4 tell it."""

import contextlib
import os
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path

SAMPLE_EVERY_S = 0.05


def read_proc(pid, name):
    """Empty once the process is gone."""
    try:
        return Path(f"/proc/{pid}/{name}").read_text()
    except OSError:
        return ""


def threads(pid):
    try:
        return os.listdir(f"/proc/{pid}/task")
    except OSError:
        return []


def children(pid):
    lists = (read_proc(pid, f"task/{thread}/children") for thread in threads(pid))
    return [int(child) for each in lists for child in each.split()]


def tree(pid):
    return [pid] + [each for child in children(pid) for each in tree(child)]


def tree_mib(pid, file, field):
    """The sum of a field that /proc gives in KiB."""
    lines = (line for each in tree(pid) for line in read_proc(each, file).splitlines())
    return sum(int(line.split()[1]) for line in lines if line.startswith(field + ":")) / 1024


def tree_cpu_seconds(pid):
    """Of the threads that are alive, to the nanosecond."""
    stats = (read_proc(each, f"task/{thread}/schedstat")
             for each in tree(pid) for thread in threads(each))
    return sum(int(stat.split()[0]) for stat in stats if stat) / 1e9


@contextlib.contextmanager
def running(command, log_path=None, **options):
    """Gives the process, waits for it afterwards, and ends the benchmark if it failed."""
    with log_path.open("w+b") if log_path else tempfile.TemporaryFile() as log:
        process = subprocess.Popen([str(word) for word in command], stdout=log, stderr=log,
                                   **options)
        try:
            yield process
            process.communicate()
        finally:
            process.kill()
        if process.returncode:
            log.seek(0)
            sys.exit(f"{command[0]} failed:\n{log.read().decode(errors='replace')}")


def cost(command, log_path=None):
    """Wall time, the CPU time of all processes, and the sum of their peak resident sizes."""
    peaks = []
    done = threading.Event()

    def sample(pid):
        while not done.wait(SAMPLE_EVERY_S):
            peaks.append(tree_mib(pid, "status", "VmHWM"))

    os.sync()  # the last run's output must not be written back during this one
    began = time.monotonic()
    with running(command, log_path) as process:
        sampler = threading.Thread(target=sample, args=[process.pid], daemon=True)
        sampler.start()
        _, status, usage = os.wait4(process.pid, 0)
        wall = time.monotonic() - began
        process.returncode = os.waitstatus_to_exitcode(status)
        done.set()
        sampler.join()
    figures = {"wall": (wall, "s"), "CPU": (usage.ru_utime + usage.ru_stime, "s")}
    if peaks:
        figures["memory"] = (max(peaks), "MiB")
    return figures
