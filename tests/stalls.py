"""A failed test is run again only if the probe measured a stall of the computer while it ran.

A rig rightly trips when its computer stands still for a second. What the failure says plays no
part here. The summary counts and names every failure that was excused.
"""

import time

import pytest
from _pytest.runner import runtestprotocol

from tests.stall_probe import MOST_EXCUSES, StallProbe

PROBE = pytest.StashKey[StallProbe]()
EXCUSED = "excused by a stall"


def pytest_configure(config):
    config.stash[PROBE] = probe = StallProbe()
    config.add_cleanup(probe.close)


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_protocol(item, nextitem):
    excuses = sum(name == EXCUSED for name, _ in item.user_properties)
    if not excuses:
        item.ihook.pytest_runtest_logstart(nodeid=item.nodeid, location=item.location)
    began_s = time.monotonic()
    reports = runtestprotocol(item, log=False, nextitem=nextitem)
    failure = next((report for report in reports if report.failed), None)
    stall_s = item.config.stash[PROBE].stall_since(began_s) if failure else 0
    if stall_s and excuses < MOST_EXCUSES:
        crash = getattr(failure.longrepr, "reprcrash", None)
        said = (crash.message if crash else failure.longreprtext).partition("\n")[0]
        item.user_properties.append((EXCUSED, f"stall of {stall_s:.1f} s; {said}"))
        # The stall may have spoilt a shared fixture too, so all are made anew.
        pytest.CallInfo.from_call(lambda: item.session._setupstate.teardown_exact(None), "teardown")
        return item.ihook.pytest_runtest_protocol(item=item, nextitem=nextitem)
    for report in reports:
        item.ihook.pytest_runtest_logreport(report=report)
    item.ihook.pytest_runtest_logfinish(nodeid=item.nodeid, location=item.location)
    return True


def pytest_terminal_summary(terminalreporter):
    excused = [
        f"  {report.nodeid}: {text}"
        for reports in terminalreporter.stats.values()
        for report in reports
        if getattr(report, "when", None) == "teardown"
        for name, text in report.user_properties
        if name == EXCUSED
    ]
    terminalreporter.write_line(f"Failures excused by a measured stall: {len(excused)}")
    for line in excused:
        terminalreporter.write_line(line)
