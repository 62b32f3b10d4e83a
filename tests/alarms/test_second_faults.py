from dataclasses import replace

from daq_service.alarms.engine import Alarms
from daq_service.recording.annotations import AlarmChange
from daq_service.recording.records import RunHeader
from daq_service.settings.alarms import AlarmSettings
from daq_service.store.database import Store
from daq_service.store.history import History
from rigwatch_models.monitor import Finding
from tests.alarms.test_engine import engine, severities
from tests.rows import OUTER, SECOND, START_NS, diagnosis, row

GEAR = Finding("gear", "pinion", 2.2, ())


def holding(alarms):
    return sorted(a.raised.text.split(",")[0] for a in alarms.states.active() if not a.cleared)


def findings(start_s, *found, **rest):
    return [diagnosis(start_s + at_s, *found, **rest) for at_s in range(0, 40, 4)]


def test_each_fault_of_each_part_is_raised_restored_and_cleared_by_itself(tmp_path):
    alarms = engine()
    notices = alarms.observe(findings(0, GEAR), "run")
    notices += alarms.states.acknowledge(None, START_NS + 40 * SECOND)
    second = alarms.observe(findings(40, OUTER, GEAR, replace(GEAR, part="wheel")), "run")
    assert [notice.actions for notice in second] == [{"keep", "notify"}] * 2
    with Store(f"sqlite:///{tmp_path}/db") as store:
        header = RunHeader("run", "schedule", "bench", START_NS)
        store.write_records("run", [header, *(notice.change for notice in notices + second)])
        restarted = engine()
        restarted.states.restore(History(store).open_alarms("bench"))
    assert set(restarted.states.active()) == set(alarms.states.active())
    assert len(holding(restarted)) == 3
    restarted.observe(findings(100, OUTER, run_id="next"), "next")
    assert holding(restarted) == ["z: outer fault of input bearing"]


def test_a_second_model_on_a_channel_raises_its_own_alarm():
    alarms = engine()
    alarms.observe(severities((70, 10)), "run")
    (second,) = alarms.observe(severities((70, 10), start_s=10, model="other@1"), "run")
    assert "by other" in second.change.text and len(holding(alarms)) == 2


def test_a_second_silent_monitor_raises_its_own_alarm():
    alarms, expected = Alarms(AlarmSettings()), {("z", "gear@abc"): 1.0, ("z", "other@1"): 1.0}
    alarms.tick(0, START_NS, "run", expected)
    alarms.observe([row(0)], "run")
    for now_s, name in ((40, "other"), (80, "gear")):
        (notice,) = alarms.tick(now_s, START_NS, "run", expected)
        assert notice.change.text.endswith(f"from {name} on z")


def test_alarms_that_version_1_stored_hold_until_they_are_judged_again():
    alarms = engine()
    alarms.states.restore(
        AlarmChange(START_NS, digit * 12, "old", rule, "z", "raised", "alarm", rule)
        for digit, rule in (("1", "finding"), ("2", "wear"))
    )
    alarms.observe([diagnosis(0, status="stopped"), row(0, status="stopped")], "run")
    assert holding(alarms) == ["finding", "wear"]
    alarms.observe(findings(1) + severities((70, 10), start_s=1), "run")
    assert holding(alarms) == ["z: severity by gear is 70 (limit 60)"]
