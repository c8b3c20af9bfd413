#!/usr/bin/env python3
"""The monitor's page in headless Chromium, and `sleet status` beside it, on real jobs.

usage: page_test.py BIN_FOLDER FAULTY_JOB [unittest's arguments, such as -k account]
"""

import os
import re
import signal
import sqlite3
import subprocess
import sys
import time
import unittest
from pathlib import Path

import looks
from rig import Broker, Browser, Job, Rig, eventually, every, missing_programs, program, reading

MARKUP = "<img src=x onerror=document.title='hit'>"
HOSTILE, HOSTILE_SHOWN = MARKUP + "\x1b[2J\x9b", MARKUP + r"\x1b[2J\u009b"


class Plants:
    """Jobs in which it takes ten seconds and more for something to be overdue. They run meanwhile."""

    def __init__(self, rig):
        broker = Broker(rig)

        def job(name, series, *flags):
            started = Job.ingest(rig, *(f"--series={each}={broker.url}/{name}/{each}" for each in series),
                                 "--out", f"{name}.csv", *flags)
            started.await_subscriptions(len(series))
            return started

        self.steady = job("steady", "ab", "--lateness", "1s")
        self.halting = {stops: job(f"halting-{stops}", "ab", "--clock", "device", "--lateness", "1s", "--max-wait", "1h")
                        for stops in "ab"}
        self.fleet = job("fleet", "ab", "--workers", "2")

        def send_steadily(_):
            readings = [reading(f"d{number}") for number in range(10)]
            for series in "ab":
                broker.publish(f"steady/{series}", *readings)

        def send_each_second(second):
            for stops in "ab":
                for series in "ab":
                    if series != stops or second < 5:
                        broker.publish(f"halting-{stops}/{series}", reading("d1"), reading("d2"))
            readings = [reading(f"well-{number}") for number in range(20)]
            readings += [reading("fast", ahead=150), reading("slow", ahead=-3600), {**reading("unset"), "ts": second}]
            if second < 5:
                readings += [reading("dead"), reading(HOSTILE)]
            if second < 3:
                readings += [{"device": "well-1", "ts": "noon", "value": 1}] * 2
                readings += [{"device": "well-2", "ts": "noon", "value": 1}]
            if second == 0:  # a backlog, which is no wrong clock
                readings = [reading("delayed", ahead=-60 * minutes) for minutes in range(9, 0, -1)] + readings
            broker.publish("fleet/a", *readings)
            broker.publish("fleet/b", {**reading("unset"), "ts": second})  # the other worker reads this series

        self.began = time.monotonic()
        every(rig, 5, send_steadily)
        every(rig, 1, send_each_second)


class PageTest(unittest.TestCase):
    def setUp(self):
        self.rig = Rig(BIN_FOLDER)
        self.addCleanup(self.rig.close)

    def live_job(self, *flags, series=("a",), opens=True):
        """A job with these series, each from the topic of its name. Only a job that no page watches stops at once."""
        if not hasattr(self, "broker"):
            self.broker = Broker(self.rig)
        job = Job.ingest(self.rig, *(f"--series={name}={self.broker.url}/{name}" for name in series), "--state", "state",
                         "--checkpoint-every", "200ms", "--out", "rows.db", *flags)
        job.await_subscriptions(len(series))
        if opens:
            page.open(job)
        return job

    def faulty_job(self, fault, *flags):
        job = Job(self.rig, FAULTY_JOB, *flags, env={"FAULT": fault})
        page.open(job)
        return job

    def database(self, name="rows.db"):
        connection = sqlite3.connect(self.rig.folder / name, isolation_level=None, timeout=60)
        self.addCleanup(connection.close)
        return connection

    def await_account(self, expected):
        """`expected` has, for each balance on the page, its total and each fate that is not 0."""
        def account():
            found = {}
            for text in page.texts(".balance"):
                total, unit, name, fates = re.fullmatch(r"([\d,]+) (reading|row)s? for (join|out 2|out) (\d.*)", text).groups()
                counts = [(total, unit + "s"), *re.findall(r"([\d,]+) ([a-z]+(?: way)?)", fates)]
                found[name] = {fate: int(count.replace(",", "")) for count, fate in counts if count != "0"}
            return found
        eventually(account, lambda shown: shown == expected)

    def assert_verdict(self, verdict, look):
        eventually(lambda: page.texts(f"#verdict.{look}"), lambda shown: shown == [verdict])

    def assert_legible(self):
        for theme in ("light", "dark"):
            page.emulate(theme=theme)
            self.assertEqual(page.run("return matchMedia('(prefers-color-scheme: dark)').matches"), theme == "dark")
            contrasts = page.run(looks.CONTRASTS)
            self.assertGreater(len(contrasts), 30)
            self.assertEqual([each for each in contrasts if each[1] < 4.5], [], theme)


class Account(PageTest):
    def test_it_equals_the_outputs_after_losses_at_every_stage(self):
        rows = self.database()
        rows.execute("create table readings(device text, ts text, a real check (a < 100), b real, site text)")
        self.rig.write("devices.csv", "device,site\n" + "".join(f"d{number},hall\n" for number in range(7)))
        job = self.live_job("--out", "all.csv", "--devices", "devices.csv", "--unknown-devices", "reject", "--join", "inner",
                            "--lateness", "1m", "--idle-after", "1h", "--workers", "2", series="ab")
        start = int(time.time()) - 3600

        def at(second, device, value=1):
            return {"device": f"d{device}", "ts": start + second, "value": value}

        # Of 10 devices, d7 to d9 are unknown. The table refuses the last 4 of the 20 seconds.
        grid = [(second, device) for second in range(20) for device in range(10)]
        a = [at(second, device, 500 if second >= 16 else 1) for second, device in grid]
        closing = at(1000, 0)  # its row stays open
        self.broker.publish("a", at(0, 0, 2), *a, *a[10:15], "garbage", "{", at(30, 0), at(31, 0), at(32, 0), closing, at(40, 1))
        self.broker.publish("b", *(at(*place) for place in grid), closing)
        self.await_account({
            "join": {"readings": 414, "used": 400, "duplicate": 5, "malformed": 2, "late": 1, "overwritten": 1,
                     "unmatched": 3, "under way": 2},
            "out": {"rows": 200, "written": 112, "unmatched": 60, "failed": 28},
            "out 2": {"rows": 200, "written": 140, "unmatched": 60},
        })
        self.assertEqual(rows.execute("select count(*) from readings").fetchone()[0], 112)
        self.assertEqual(len((self.rig.folder / "all.csv").read_text().splitlines()), 1 + 140)
        self.assert_verdict("Running, but needs attention", "warning")
        for shown in (page.text("#findings"), job.status()):
            self.assertIn('60 rows did not reach the output: unmatched in "devices"', shown)
            self.assertIn('28 rows did not reach the output: failed in "out"', shown)
        self.assertIn('200 rows for "out": written 112, unmatched 60, failed 28\n', job.status())
        self.assert_legible()

        job.stop()
        self.assertIn("read 414: used 400, duplicates 5, late 1, malformed 2, overwritten 1, unmatched 3, pending 2; rows 112,",
                      job.process.log())
        page.await_text("#verdict", "Stopped")

    def test_rows_that_wait_for_the_database_are_not_written(self):
        for state in ("state", "none"):
            with self.subTest(state=state):
                rows = self.database(f"{state}.db")
                broker = Broker(self.rig)
                job = Job.ingest(self.rig, f"--series=a={broker.url}/a", "--value", "x,y", "--layout", "long", "--state", state,
                                 "--checkpoint-every", "200ms", "--out", f"{state}.db")
                job.await_subscriptions(1)
                page.open(job)
                broker.publish("a", {**reading("d1"), "x": 1, "y": 2})
                self.await_account({"out": {"readings": 2, "written": 2}})
                rows.execute("begin immediate")
                broker.publish("a", {**reading("d2"), "x": 1, "y": 2})
                self.await_account({"out": {"readings": 4, "written": 2, "under way": 2}})
                self.assertEqual(rows.execute("select count(*) from readings").fetchone()[0], 2)
                rows.execute("rollback")
                self.await_account({"out": {"readings": 4, "written": 4}})
                self.assertEqual(rows.execute("select count(*) from readings").fetchone()[0], 4)


class Losses(PageTest):
    def test_a_lost_session_is_a_lasting_notice(self):
        job = self.live_job(opens=False)
        self.broker.restart()
        notice = r'eadings were lost before "read a" could read them: .* kept no session'
        eventually(job.status, lambda shown: re.search(notice, shown))
        job.stop()
        job = self.live_job()
        self.assertRegex(page.await_text("#findings .warning", "lost"), notice + r".*\d\d:\d\d:\d\d, \d+ s ago")
        self.assertIn('sleet_source_losses_total{topology="ingest",component="read a"} 1\n', job.fetch("metrics"))

    def test_expired_messages_are_a_lasting_notice(self):
        mock = self.rig.start(program("kcat"), "-P", "-b", "127.0.0.1:1", "-t", "t", "-X", "test.mock.num.brokers=1",
                              stdin=subprocess.PIPE)
        address = eventually(lambda: re.search(r"replaced with (127\.0\.0\.1:\d+)", mock.log()))[1]

        def produce(lines):
            subprocess.run([program("kcat"), "-P", "-b", address, "-t", "t", "-p", "0"], input=lines.encode(), check=True)

        def run():
            return Job.ingest(self.rig, f"--series=a=kafka://{address}/t", "--skip-expired", "--max-record-bytes", "100",
                              "--state", "state", "--out", "rows.csv")

        produce('{"device":"d1","ts":1700000000,"value":1}\n')
        job = run()
        eventually(job.status, lambda shown: "1 reading for" in shown)
        job.stop()
        produce(("x" * 900_000 + "\n") * 8)  # librdkafka's mock keeps 5 MB
        job = run()
        eventually(job.status, lambda shown: "readings were lost" in shown)
        job.stop()
        page.open(run())
        self.assertRegex(page.await_text("#findings .warning", "eadings were lost"), r"offsets 1 to \d expired unread")

    def test_an_input_of_garbage_says_so(self):
        job = self.live_job()
        self.broker.publish("a", *["{garbage"] * 30)
        finding = '"read a" gets nothing but malformed readings: 30 could not be read'
        page.await_text("#findings .warning", finding)
        self.assertIn(finding, job.status())
        self.assertNotIn("no readings", page.text("#findings"))

    def test_the_latest_of_each_reason_stays_among_duplicates_and_after_a_restart(self):
        job = self.live_job(opens=False)
        for garbage in ("{first", "{second"):
            self.broker.publish("a", garbage)
            eventually(job.status, lambda shown: garbage in shown)
        repeated = reading("d1")
        for count in range(5):
            self.broker.publish("a", *[repeated] * 100)
            eventually(job.status, lambda shown: f"  {100 * count + 99} duplicate in" in shown)
        self.assertRegex(job.status(), r'latest sample:\n  2 malformed in "read a", .*\{second\n')
        job.stop()
        self.live_job()
        page.await_text("#rejects", "dedup a duplicate 499 ")
        self.assertRegex(page.texts("#rejects tbody tr")[0], r"^read a malformed 2 \d+ s ago .*\{second$")
        self.assertIn("samples", page.text("#rejects h2"))
        page.await_text("#devices #resumed", "These lists began again with the workers")


class Life(PageTest):
    def test_a_killed_worker_is_shown_with_when_and_why(self):
        job = self.faulty_job("none", "--state", "state")
        pid = job.process.pid
        before = time.time()
        os.kill(int(Path(f"/proc/{pid}/task/{pid}/children").read_text().split()[0]), signal.SIGKILL)
        cause = "workers were restarted: worker 0 died of signal 9 (Killed)"
        page.await_text("#findings", cause)
        shown = next(text for text in page.texts("#findings .warning") if cause in text)
        seconds = range(int(before), int(time.time()) + 1)
        self.assertIn(re.search(r"(\d\d:\d\d:\d\d), \d+ s ago", shown)[1], [time.strftime("%T", time.localtime(s)) for s in seconds])
        self.assertRegex(job.status(), re.escape(cause) + r".* ago, at \d{4}-")

    def test_a_suspended_job_is_not_reachable_and_its_figures_are_old(self):
        job = self.live_job()
        self.assert_verdict("Running well", "good")
        self.assert_legible()
        os.killpg(job.process.pid, signal.SIGSTOP)
        self.assert_verdict("Not reachable", "fault")
        self.assertRegex(page.text("#stale"), r"These figures are \d+ s old")
        self.assertTrue(page.texts("main.old #account"))
        self.assert_legible()
        os.killpg(job.process.pid, signal.SIGCONT)
        self.assert_verdict("Running well", "good")
        self.assertFalse(page.texts("#stale, .old"))

    def test_a_file_job_ends_as_finished_with_its_final_counts(self):
        lines = "".join(f"d{count % 10},{1700000000 + count},1.5\n" for count in range(30000))
        os.mkfifo(self.rig.folder / "rows")  # the job cannot end until this is read
        job = Job(self.rig, "sh", "-c", 'exec "$@" 1<>rows', "sh", self.rig.bin / "sleet-ingest", "--out", "-",
                  "--series", "a=" + self.rig.write("in.csv", "device,ts,value\n" + lines))
        page.open(job, hurried=False)  # the job must stay for a page at its own pace
        page.await_text("#facts", "% of the input read")
        self.assertEqual(len((self.rig.folder / "rows").read_text().splitlines()), 1 + 30000)
        self.assertEqual(job.process.wait(), 0)
        self.await_failed_fetch()
        self.assert_verdict("Finished", "good")
        self.await_account({"join": {"readings": 30000, "used": 30000}, "out": {"rows": 30000, "written": 30000}})
        self.assertIn("100% of the input read", page.text("#facts"))
        self.assertFalse(page.texts("#stale"))

    def await_failed_fetch(self):
        page.run("const real = fetch; fetch = (...given) => real(...given).catch(e => { window.failed = true; throw e; })")
        eventually(lambda: page.run("return window.failed"))

    def test_a_failed_job_says_why(self):
        job = self.faulty_job("fail")
        job.process.terminate()
        self.assert_verdict("Failed", "fault")
        self.assertIn("the depot burnt down", page.text("#findings .fault"))
        self.assert_legible()

    def test_it_updates_while_text_is_selected_and_keeps_the_selection(self):
        self.live_job()
        self.broker.publish("a", "{garbage")
        sample = page.await_text("#rejects .sample", "{garbage")
        page.run("getSelection().selectAllChildren(document.querySelector('#rejects .sample'))")
        self.broker.publish("a", reading("d1"))
        page.await_text("#devices", "1 heard")
        self.assertEqual(page.run("return getSelection().toString()").strip(), sample)
        page.run("getSelection().selectAllChildren(document.body)")
        self.broker.publish("a", reading("d2"))
        page.await_text("#account", "3 readings")


class Looks(PageTest):
    def test_many_series_on_a_laptop_and_on_a_phone(self):
        series = [f"temperature_of_the_cooling_water_{number}" for number in range(12)]
        self.live_job(series=series)
        for name in series:
            self.broker.publish(name, reading("d1"))
        self.broker.publish(series[0], "{" + "garbage" * 30)
        eventually(lambda: page.texts("#findings li"), lambda shown: len(shown) == 1 and "malformed" in shown[0])
        page.await_text("#devices", "1 heard")
        for part in ("#verdict", "#findings", "#account", "#devices", "#rejects"):
            self.assertLess(page.run(looks.BOTTOM_OF, part), 768, part)
        self.assertLessEqual({f"read {name}" for name in series}, set(page.texts("#graph .name")))
        self.assertEqual(page.run(looks.OVERFLOWING_NAMES), [])

        for width, height in ((1366, 768), (390, 844)):
            page.emulate(width, height)
            self.assertEqual(page.run("return document.documentElement.scrollWidth"), width)
            self.assertEqual(page.run(looks.OFF_SCREEN, width), [])
            self.assertEqual([each for each in page.run(looks.SIZES) if each[1] < 12], [])
            self.assertIn("garbagegarbage", page.text("#rejects .sample"))

    def test_markup_stays_text(self):
        self.faulty_job("slow")
        page.await_text("#rejects", "no number: </td><script>document.title='hit'</script>")
        page.await_text("#findings", f'"{MARKUP} "\\ &amp;" is the bottleneck')
        self.assertIn(f'{MARKUP} "\\ &amp;', page.texts("#graph .name"))
        self.assertFalse(page.texts("main img, main script"))
        self.assertRegex(page.run("return document.title"), "^faulty: ")
        self.assert_legible()

    def test_a_component_in_trouble_is_legible(self):
        self.faulty_job("outage")
        self.assert_verdict("In trouble", "fault")
        self.assertTrue(page.texts("#graph .troubled"))
        self.assert_legible()


class Rhythms(PageTest):
    """These come last, by their class's name, when the plants have run for a while."""

    def test_the_series_that_stopped_is_named_with_advice(self):
        for stops, goes_on in ("ab", "ba"):
            job = plants.halting[stops]
            page.open(job)
            page.await_text("#findings .warning", 'Rows wait for it in "join": --max-wait')
            for shown in (page.text("#findings"), job.status().split("COMPONENT")[0]):
                self.assertRegex(shown, rf'"read {stops}" has had no readings for \w+; they used to come every \ds\s+Check that')
                self.assertNotIn(f"read {goes_on}", shown)
            self.assertNotIn("held by", job.status())

    def test_slow_sensors_on_time_have_no_finding_and_their_true_rate(self):
        page.open(plants.steady)
        time.sleep(max(0, plants.began + 21 - time.monotonic()))
        for _ in range(12):  # more than one of their periods
            self.assertEqual(page.texts("#verdict, #findings"), ["Running well"])
            rates = [float(rate.removesuffix("/s")) for rate in page.texts("#inputs td[data-heading=rate]")]
            self.assertEqual([1.7 <= rate <= 2.3 for rate in rates], [True, True], rates)
            time.sleep(0.5)
        self.assertIn("\nRunning well.\n\n", plants.steady.status())

    def test_devices_are_named_if_silent_or_off_or_rejected(self):
        job = plants.fleet
        page.open(job)
        eventually(lambda: sorted(page.texts("#silent .name")), lambda names: names == [HOSTILE_SHOWN, "dead"])
        self.assertRegex(page.text("#clock_off ul"), r"^slow 1 h behind fast 2 min (2\d|30) s ahead unset not set$")
        self.assertEqual(page.texts("#rejected li"), ["well-1 6", "well-2 3"])
        self.assertFalse(page.texts("main img, #resumed"))
        self.assert_legible()

        status = job.status()
        self.assertRegex(status, r"Devices heard: 26\nDevices gone silent: 2\n(  .*: for \w+, usually every \ds\n){2}"
                                 r"Devices whose clocks are off: 3\n  slow: 1h00m behind\n  fast: 2m\d\ds ahead\n  unset: not set\n"
                                 r"Devices with rejects: 2\n  well-1: 6\n  well-2: 3\n")
        self.assertIn(f"  {HOSTILE_SHOWN}: for ", status)
        self.assertNotRegex(status, "[\x1b\x9b]")
        metrics = job.fetch("metrics")
        for name, count in (("", 26), ("_silent", 2), ("_clock_off", 3), ("_with_rejects", 2)):
            self.assertIn(f'\nsleet_devices{name}{{topology="ingest"}} {count}\n', metrics)
        self.assertNotRegex(metrics, "dead|well-|img")


if __name__ == "__main__":
    if len(sys.argv) < 3:
        sys.exit(__doc__)
    if missing_programs():
        print("skipped: it needs", ", ".join(missing_programs()))
        sys.exit(77)
    BIN_FOLDER, FAULTY_JOB = sys.argv[1], Path(sys.argv[2]).resolve()
    with Rig(BIN_FOLDER) as shared:
        page, plants = Browser(shared), Plants(shared)
        unittest.main(argv=[sys.argv[0], "-v", *sys.argv[3:]])
