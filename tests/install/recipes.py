#!/usr/bin/env python3
"""recipes.py BIN: follows docs/recipes.md.

A sample is saved under the name, or published on the topic, that ends the sentence before it. The
text block after a command is what that must print.
"""

import os
import re
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path

PAGE = Path(__file__).resolve().parents[2] / "docs/recipes.md"
BLOCK = re.compile(r"(?:\b([IiOo]n)\s`([^`]+)`:\n\n)?^```(\w+)\n(.*?)^```$", re.M | re.S)
PATIENCE = 60


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        if time.monotonic() > deadline:
            return False
        time.sleep(0.02)
    return True


def listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def start(command, messages, port, number):
    """Messages are retained, so the job gets them whenever it has subscribed."""
    for topic, payload in messages:
        subprocess.run(["mosquitto_pub", "-h", "127.0.0.1", "-p", str(port), "-q", "1", "-r",
                        "-t", topic, "-m", payload], check=True)
    command = command.replace("mqtt://broker/", f"mqtt://127.0.0.1:{port}/")
    with open(f"{number}.out", "w") as out, open(f"{number}.err", "w") as err:
        return subprocess.Popen(["sh", "-c", f"exec {command}"], stdout=out, stderr=err)


def follow(port):
    """The jobs run side by side, since a live one takes seconds to close its rows."""
    runs, messages = [], []
    for preposition, name, language, text in BLOCK.findall(PAGE.read_text()):
        if preposition.lower() == "on":
            messages.append((name, text))
        elif preposition:
            Path(name).write_text(text)
        elif language == "sh":
            command, job = text, start(text, messages, port, len(runs))
        else:
            runs.append((command, job, bool(messages), text))
            messages = []

    faults = []
    for number, (command, job, is_live, expected) in enumerate(runs):
        out = Path(f"{number}.out")
        if is_live:
            wait_until(lambda: len(out.read_text()) >= len(expected) or job.poll() is not None)
            job.send_signal(signal.SIGTERM)
        if job.wait(PATIENCE) != 0 or out.read_text() != expected:
            faults.append(f"{command}should print:\n{expected}but prints:\n{out.read_text()}"
                          + Path(f"{number}.err").read_text())
    if len(runs) != PAGE.read_text().count("```sh\n"):
        faults.append("a command on the page has no rows after it")
    return faults


def main():
    with tempfile.TemporaryDirectory() as work, socket.socket() as spare:
        os.environ.update(PATH=f"{Path(sys.argv[1]).resolve()}:{os.environ['PATH']}:/usr/sbin",
                          SLEET_JOBS_DIR=f"{work}/jobs", STATE_DIRECTORY=f"{work}/state")
        os.chdir(work)
        spare.bind(("127.0.0.1", 0))
        port = spare.getsockname()[1]
        spare.close()
        Path("broker.conf").write_text(f"listener {port} 127.0.0.1\nallow_anonymous true\n")
        broker = subprocess.Popen([shutil.which("mosquitto"), "-c", "broker.conf"],
                                  stderr=subprocess.DEVNULL)
        try:
            faults = follow(port) if wait_until(lambda: listens(port)) else ["no broker"]
        finally:
            broker.terminate()
            broker.wait()
    return "\n".join(faults) or 0


sys.exit(main())
