"""What ten open dashboards cost the service, and how soon a page is drawn on a month of history."""

import argparse
import math
import socket
import statistics
import tempfile
import time
from pathlib import Path

import psutil

from benchmarks.launch import cpu_s
from daq_service import open_run
from daq_service.recording.records import RunEnd, RunHeader
from daq_service.scoring.results import Row
from daq_service.settings.rig import load_rig
from daq_service.store.database import Store
from daq_service.store.history import History
from rigwatch_models.monitor import Result
from tests.web.browser import chromium, watched_page
from tests.web.system import System

DAYS = 31
DAY_NS = 86_400 * 10**9
READERS = 9
LOADS = 5

# Milliseconds from the navigation's start to the first frame after each plot has its data.
DRAWN = """(plots) => new Promise((done) => {
  const check = () => plots.every((plot) => document.querySelector(`${plot} > .empty[hidden]`))
    ? requestAnimationFrame(() => done(performance.now())) : requestAnimationFrame(check);
  check();
})"""


def write_month(rig, every_s):
    """A run a day. Every minute has results, so the roll-ups are as large as at the full rate."""
    monitors = {
        ("gear-severity@0", "bundle"): lambda level: Result(label="tooth", severity=100 * level),
        ("gear-anomaly@0", "bundle"): lambda level: Result(anomaly_score=3 * level),
        ("indicators@0", "indicators"): lambda level: Result(indicators={"rms_g": 0.5 + level}),
    }
    first_ns, count = time.time_ns() - DAYS * DAY_NS, 0
    with Store(rig.database_url) as store:
        for day in range(DAYS):
            run_id, start_ns, rows = f"day-{day}", first_ns + day * DAY_NS, []
            for second in range(0, 86_400, every_s):
                level = ((day + second / 86_400) / DAYS) ** 3 * (0.9 + 0.1 * math.sin(second))
                place = (start_ns + second * 10**9, 900.0, 30.0, None, None, None)
                rows += [
                    Row(run_id, "gearbox_z", model, second * 51_200, kind, *place, result(level))
                    for (model, kind), result in monitors.items()
                ]
            header = RunHeader(run_id, "schedule", rig.name, start_ns, specimen="endurance")
            store.write_records(run_id, [header, RunEnd(start_ns + DAY_NS, "completed")])
            store.write(rows)
            store.refresh([series["id"] for series in History(store).series(run_id=run_id)])
            store.finish_run(run_id)
            count += len(rows)
    return count


def share_of_a_core(pid, seconds, wait):
    processes = [psutil.Process(pid)]
    before, began = cpu_s(processes), time.monotonic()
    wait(seconds)
    return (cpu_s(processes) - before) / (time.monotonic() - began)


def time_to_draw_s(browser, url, plots):
    """Each load has an empty cache."""
    times = []
    for _ in range(LOADS):
        page, errors = watched_page(browser)
        page.goto(url, wait_until="commit")
        times.append(page.evaluate(DRAWN, plots) / 1000)
        page.context.close()
        assert not errors, errors
    return f"median {statistics.median(times):.2f} s, slowest {max(times):.2f} s"


def cost_of_viewers(system, browser, seconds):
    """The readers look at as many different channels as there are, which shares the least."""
    alone = share_of_a_core(system.process.pid, seconds, time.sleep)
    pages, answered = [watched_page(browser)[0] for _ in range(READERS)], []
    for number, page in enumerate(pages):
        page.goto(system.url)
        rows = page.locator("#channels tbody tr")
        rows.first.wait_for()
        rows.nth(number % rows.count()).click()
    for page in pages:
        page.on("requestfinished", answered.append)
    with socket.create_connection(("127.0.0.1", system.port)) as slow:
        slow.sendall(b"GET /api/signal?channel=gearbox_z HTTP/1.1\r\nHost: localhost\r\n\r\n" * 500)
        watched = share_of_a_core(
            system.process.pid, seconds, lambda s: pages[0].wait_for_timeout(1000 * s)
        )
    return alone, watched, len(answered) / seconds / READERS


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=30, help="of each CPU measurement")
    parser.add_argument("--every-s", type=int, default=10, help="between the month's results")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, chromium() as browser:
        system = System(Path(folder), simulation={})
        system.data.mkdir(exist_ok=True)
        rows = write_month(load_rig(system.rig), options.every_s)
        with system:
            system.client.set(900, 30)
            system.wait_until(lambda control: control["drive"]["speed_rpm"] > 850)
            run_id = system.client.status()["run_id"]
            live_plots = ["#severity-plot", "#live-signals .plot"]
            history = time_to_draw_s(browser, f"{system.url}/#history", ["#history-plot"])
            live = time_to_draw_s(browser, system.url, live_plots)
            alone, watched, pace = cost_of_viewers(system, browser, options.seconds)
            state = system.control()["state"]
            system.come_to_rest()
        gaps = open_run(system.data / "runs" / run_id).gaps()
    print("| Measure | Target | Result |\n|---|---|---|")
    print(
        f"| Service CPU added by {READERS} dashboards and one client that never reads "
        f"| under 10 % of a core | {watched - alone:.1%} ({alone:.1%} without, {watched:.1%} with; "
        f"each page made {pace:.1f} requests a second, of 3 at most) |"
    )
    print(f"| Gaps in the recording meanwhile | none | {len(gaps)}; the rig's state: {state} |")
    print(f"| History drawn, on {DAYS} days ({rows:,} rows) | 1 s | {history} |")
    print(f"| Live drawn, on the same database | 1 s | {live} |")


if __name__ == "__main__":
    main()
