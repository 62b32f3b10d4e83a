"""The diagnostics on the real system, while the models need more time than the worker has."""

from tests.harness import wait_for
from tests.web.system import System, one_channel

SLOW_MODELS = """
import sys, time
if "daq_service.scoring.worker" in sys.orig_argv:
    from daq_service.scoring import jobs
    score_job = jobs.score_job
    def slowly(job, samples):
        if job.monitor_spec.kind == "bundle":
            time.sleep(0.2 * len(samples))  # a window lasts 0.16 s
        return score_job(job, samples)
    jobs.score_job = slowly
"""
FAULTS = [
    {"type": "tooth", "severity": 100},
    {"type": "outer", "severity": 0, "grows_to": 100, "after_s": 10, "over_s": 1},
]


def test_an_overloaded_rig_raises_an_alarm_for_each_fault_of_a_channel(tmp_path):
    system = System(
        tmp_path,
        sources=one_channel(),
        workers=1,
        limits={},
        simulation={"faults": FAULTS},
        alarms={"rules": {"finding": {"on_delay_s": 0, "off_delay_s": 600}}},
    )
    (tmp_path / "sitecustomize.py").write_text(SLOW_MODELS)
    system.environment["PYTHONPATH"] = str(tmp_path)

    def holding(part):
        """Only live results raise an alarm that holds. Those of catch-up clear at once."""
        held = [a["raised"] for a in system.client.status()["alarms"] if not a["cleared"]]
        found = [a for a in held if a["rule"] == "finding" and part in a["text"]]
        return {(alarm["channel"], alarm["alarm_id"]) for alarm in found}

    with system:
        system.client.set(900, 30)
        ((channel, tooth),) = wait_for(lambda: holding("pinion"), "the alarm of the tooth")
        ((same, race),) = wait_for(lambda: holding("input_bearing"), "the alarm of the bearing")
        assert (same, holding("pinion")) == (channel, {(channel, tooth)})
        assert race != tooth
        assert system.client.status()["backlog_s"] > 2  # the worker really was overloaded
