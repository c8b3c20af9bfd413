"""Headless Chromium, a broker, sensors and jobs, all on loopback, for tests of the monitor's page."""

import base64
import contextlib
import json
import os
import re
import shutil
import signal
import socket
import subprocess
import tempfile
import threading
import time
import urllib.error
import urllib.request
from pathlib import Path

PATIENCE = 60  # seconds

_HURRY = """if (location.hash === '#hurried') {
  const real = setTimeout;
  window.setTimeout = (call, ms, ...rest) => real(call, ms / 4, ...rest);
}"""

_direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def program(*names):
    path = os.environ.get("PATH", "") + ":/usr/sbin"
    return next(filter(None, (shutil.which(name, path=path) for name in names)), None)


def missing_programs():
    needs = [("chromium", "chromium-browser"), ("chromedriver",), ("mosquitto",), ("kcat",)]
    return [names[0] for names in needs if not program(*names)]


def eventually(look, is_right=bool):
    """Returns what `look` gives, once that is right."""
    deadline = time.monotonic() + PATIENCE
    while not is_right(seen := look()):
        if time.monotonic() > deadline:
            raise AssertionError(f"gave up waiting, with {seen!r}")
        time.sleep(0.1)
    return seen


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


class Rig(contextlib.ExitStack):
    """A scratch folder, and processes that end with it."""

    def __init__(self, bin_folder):
        super().__init__()
        self.bin = Path(bin_folder).resolve()
        self.folder = Path(self.enter_context(tempfile.TemporaryDirectory(prefix="sleet-page-")))
        self.env = {**os.environ, "SLEET_JOBS_DIR": str(self.folder / "jobs"), "HOME": str(self.folder),
                    "XDG_STATE_HOME": str(self.folder)}

    def start(self, *argv, env=None, stdin=subprocess.DEVNULL):
        """In a process group of its own. `log()` of the result gives all that it has printed."""
        handle, path = tempfile.mkstemp(dir=self.folder, suffix=".log")
        with open(handle, "wb") as log:
            process = subprocess.Popen([str(word) for word in argv], cwd=self.folder, env={**self.env, **(env or {})},
                                       stdin=stdin, stdout=log, stderr=log, start_new_session=True)
        process.log = lambda: Path(path).read_text(errors="replace")
        self.callback(self._end, process)
        return process

    @staticmethod
    def _end(process):
        if process.poll() is None:
            os.killpg(process.pid, signal.SIGKILL)
        with contextlib.suppress(BrokenPipeError):
            process.communicate()

    def write(self, name, text):
        (self.folder / name).write_text(text)
        return name


class Job:
    """A running program with --monitor."""

    def __init__(self, rig, *argv, **how):
        self.rig = rig
        self.process = rig.start(*argv, "--monitor", "0", **how)
        self.url = self.await_log(r"monitor at (http://\S+)\n")[1]

    @classmethod
    def ingest(cls, rig, *flags, **how):
        return cls(rig, rig.bin / "sleet-ingest", *flags, **how)

    def await_log(self, pattern):
        log = eventually(self.process.log, lambda text: re.search(pattern, text) or self.process.poll() is not None)
        assert re.search(pattern, log), log
        return re.search(pattern, log)

    def fetch(self, path):
        with _direct.open(self.url + path, timeout=PATIENCE) as answer:
            return answer.read().decode()

    def await_subscriptions(self, count):
        eventually(lambda: self.fetch("metrics"), lambda text: len(re.findall(r'"subscriptions"} [1-9]', text)) == count)

    def status(self):
        done = subprocess.run([self.rig.bin / "sleet", "status", str(self.process.pid)], env=self.rig.env,
                              capture_output=True, text=True)
        return done.stdout + done.stderr

    def stop(self):
        self.process.terminate()
        assert self.process.wait(PATIENCE) == 0, self.process.log()


class Broker:
    """mosquitto, which keeps nothing when it restarts."""

    def __init__(self, rig):
        self.rig, self.port = rig, free_port()
        self.url = f"mqtt://127.0.0.1:{self.port}"
        self.config = rig.write(f"mosquitto-{self.port}.conf", f"listener {self.port} 127.0.0.1\nallow_anonymous true\n")
        self.start()

    def start(self):
        self.process = self.rig.start(program("mosquitto"), "-c", self.config)
        eventually(self.process.log, lambda text: " running" in text)

    def restart(self):
        self.process.kill()
        self.process.wait()
        self.start()

    def publish(self, topic, *messages):
        """Speaks MQTT 3.1.1 itself, since starting a client takes a good part of a second."""
        def packet(kind, body):
            assert len(body) < 1 << 14
            return bytes([kind, len(body)] if len(body) < 128 else [kind, len(body) & 127 | 128, len(body) >> 7]) + body

        def text(value):
            return len(value.encode()).to_bytes(2, "big") + value.encode()

        payloads = [(each if isinstance(each, str) else json.dumps(each)).encode() for each in messages]
        connect = packet(0x10, text("MQTT") + bytes([4, 2, 0, 0]) + text(""))
        sent = b"".join(packet(0x32, text(topic) + number.to_bytes(2, "big") + payload)
                        for number, payload in enumerate(payloads, 1))
        with socket.create_connection(("127.0.0.1", self.port), PATIENCE) as link, link.makefile("rb") as answers:
            link.sendall(connect + sent)
            size = 4 * (1 + len(payloads))  # a CONNACK, and a PUBACK for each
            assert len(answers.read(size)) == size


def reading(device, value=1, ahead=0):
    return {"device": device, "ts": round(time.time() + ahead, 3), "value": value}


def every(rig, period, send):
    """Calls send(0), send(1) and so on in a thread, on a fixed schedule, until the rig closes."""
    closing = threading.Event()

    def run():
        began, count = time.monotonic(), 0
        while not closing.wait(began + count * period - time.monotonic()):
            send(count)
            count += 1

    thread = threading.Thread(target=run)
    thread.start()
    rig.callback(thread.join)
    rig.callback(closing.set)


class Browser:
    """One tab, driven by the WebDriver protocol."""

    def __init__(self, rig):
        driver = rig.start(program("chromedriver"), f"--port={free_port()}")
        port = eventually(lambda: re.search(r"successfully on port (\d+)", driver.log()))[1]
        flags = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--no-proxy-server", "--hide-scrollbars",
                 "--disable-background-networking", "--disable-component-update", "--disable-sync",
                 "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
                 f"--user-data-dir={rig.folder / 'browser'}", *(["--no-sandbox"] if os.geteuid() == 0 else [])]
        options = {"binary": program("chromium", "chromium-browser"), "args": flags}
        self.url = f"http://127.0.0.1:{port}/session"
        self.url += "/" + self._call("", {"capabilities": {"alwaysMatch": {"goog:chromeOptions": options}}})["sessionId"]
        rig.callback(self._call, "", method="DELETE")
        self._devtools("Page.addScriptToEvaluateOnNewDocument", source=_HURRY)

    def _call(self, path, body=None, method=None):
        request = urllib.request.Request(self.url + path, None if body is None else json.dumps(body).encode(),
                                         method=method)
        try:
            with _direct.open(request, timeout=PATIENCE) as answer:
                return json.load(answer)["value"]
        except urllib.error.HTTPError as refusal:
            raise AssertionError(json.load(refusal)["value"]["message"]) from None

    def _devtools(self, command, **parameters):
        return self._call("/goog/cdp/execute", {"cmd": command, "params": parameters})

    def emulate(self, width=1366, height=768, theme="light"):
        self._devtools("Emulation.setDeviceMetricsOverride", width=width, height=height, deviceScaleFactor=1,
                       mobile=width < 700)
        self._devtools("Emulation.setEmulatedMedia", features=[{"name": "prefers-color-scheme", "value": theme}])

    def open(self, job, hurried=True):
        """A hurried page asks four times as often, which spares a test most of its waiting."""
        self.emulate()
        self._call("/url", {"url": job.url + ("#hurried" if hurried else "")})
        eventually(lambda: self.texts("#components"))

    def run(self, script, *arguments):
        return self._call("/execute/sync", {"script": script, "args": arguments})

    def texts(self, selector):
        """What each such element shows, with one blank for any white space."""
        shown = self.run("return [...document.querySelectorAll(arguments[0])].map(e => e.innerText ?? e.textContent)", selector)
        return [" ".join(text.split()) for text in shown]

    def text(self, selector):
        return "\n".join(self.texts(selector))

    def await_text(self, selector, part):
        return eventually(lambda: self.text(selector), lambda text: part in text)

    def screenshot(self, path):
        Path(path).write_bytes(base64.b64decode(self._call("/screenshot")))
