"""Servers that a benchmark starts on loopback. Each ends with the ExitStack that it is given."""

import glob
import os
import pwd
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path

MOSQUITTO = shutil.which("mosquitto", path=os.environ["PATH"] + ":/usr/sbin")
POSTGRES = max(glob.glob("/usr/lib/postgresql/*/bin"), default=None)
NOBODY = pwd.getpwnam("nobody")
# PostgreSQL refuses to run as root.
AS_SERVER = {"user": NOBODY.pw_uid, "group": NOBODY.pw_gid} if os.getuid() == 0 else {}


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as free:
        return free.getsockname()[1]


def wait_until(what, holds, every=0.1):
    deadline = time.monotonic() + 300
    while not holds():
        if time.monotonic() > deadline:
            sys.exit(f"waited in vain for {what}")
        time.sleep(every)


def start(stack, *command, **options):
    process = subprocess.Popen([str(word) for word in command], **options)
    stack.callback(process.wait)
    stack.callback(process.terminate)


def ask(url, query):
    """The answer, or nothing while the server or the table is not there."""
    return subprocess.run(["psql", "-XAtc", query, url], capture_output=True,
                          text=True).stdout.strip()


def start_postgres(stack, *options):
    """Gives the URL of an empty database."""
    data, port = stack.enter_context(tempfile.TemporaryDirectory()), free_port()
    if AS_SERVER:
        shutil.chown(data, **AS_SERVER)
    subprocess.run([f"{POSTGRES}/initdb", "-D", data, "-U", "sleet", "-A", "trust", "-E", "UTF8",
                    "--no-locale", "--no-sync"],
                   check=True, cwd="/", stdout=subprocess.DEVNULL, **AS_SERVER)
    start(stack, f"{POSTGRES}/postgres", "-D", data, "-h", "127.0.0.1", "-p", port, "-k", "",
          *options, cwd="/", stderr=subprocess.DEVNULL, **AS_SERVER)
    url = f"postgresql://sleet@127.0.0.1:{port}/postgres"
    wait_until("PostgreSQL", lambda: ask(url, "select 1"))
    return url


def start_broker(stack):
    """Gives the URL of a broker that queues any number of messages."""
    config = Path(stack.enter_context(tempfile.TemporaryDirectory())) / "mosquitto.conf"
    port = free_port()
    config.write_text(f"listener {port} 127.0.0.1\nallow_anonymous true\n"
                      "max_queued_messages 0\nset_tcp_nodelay true\nlog_dest none\n")
    start(stack, MOSQUITTO, "-c", config)

    def listens():
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    wait_until("mosquitto", listens)
    return f"mqtt://127.0.0.1:{port}"
