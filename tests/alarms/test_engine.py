from itertools import pairwise

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from daq_service.alarms.engine import ORPHAN_S, Alarms
from daq_service.recording.records import RunHeader
from daq_service.settings.alarms import AlarmSettings
from daq_service.store.database import Store
from daq_service.store.history import History
from tests.rows import OUTER, SECOND, START_NS, diagnosis, indicators, row

WEAR = {"quantity": "severity", "warning": 30, "alarm": 60, "actions": ["keep", "notify", "stop"]}
GEAR = {("z", "gear@abc"): 0.2}


def engine(**rules):
    return Alarms(AlarmSettings(rules=rules or {"wear": WEAR}))


def severities(*spans, start_s=0, **rest):
    """One row a second; each span is (severity, seconds)."""
    values = [value for value, seconds in spans for _ in range(seconds)]
    return [row(start_s + at_s, severity=value, **rest) for at_s, value in enumerate(values)]


def story(notices):
    changes = (notice.change for notice in notices)
    return [((c.time_ns - START_NS) // SECOND, c.change, c.level) for c in changes]


def stops(notices):
    return [notice.change.run_id for notice in notices if "stop" in notice.actions]


def test_levels_follow_their_delays_and_hysteresis():
    rows = severities((0, 10), (40, 10), (70, 10), (55, 20), (50, 20), (28, 20), (26, 20))
    notices = engine().observe(rows, "run")
    assert story(notices) == [
        (14, "raised", "warning"),
        (24, "raised", "alarm"),
        (59, "raised", "warning"),
        (99, "cleared", "warning"),
    ]
    assert [set(notice.actions) for notice in notices] == [
        {"keep", "notify"},
        {"keep", "notify", "stop"},
        set(),
        {"notify"},
    ]
    assert len({notice.change.alarm_id for notice in notices}) == 1
    assert notices[1].change.text == "z: severity by gear is 70 (limit 60)"


def test_spikes_raise_nothing_but_a_fault_in_most_windows_does():
    assert engine().observe(severities(*[(99, 4), (0, 4)] * 20), "run") == []
    assert stops(engine().observe(severities(*[(99, 4), (0, 1)] * 5), "run")) == ["run"]


def test_a_threshold_from_below_and_no_delay():
    low = {"quantity": "rms", "below": True, "warning": 0.1, "on_delay_s": 0, "off_delay_s": 0}
    rows = [indicators(at_s, value) for at_s, value in enumerate([0.5, 0.1, 0.105, 0.12])]
    assert story(engine(low=low).observe(rows, "run")) == [
        (1, "raised", "warning"),
        (3, "cleared", "warning"),
    ]


def test_snapshots_far_apart_need_three_results_and_bridge_misses():
    def replay(pattern):
        rows = [diagnosis(3000 * i, *[OUTER][: mark == "x"]) for i, mark in enumerate(pattern)]
        return engine().observe(rows, "run")

    assert replay("..x....xx.....x..") == []
    assert story(replay("..xxx")) == [(12_000, "raised", "alarm")]
    (notice,) = replay("..x.xx.x.xx.x")
    assert notice.change.text == (
        "z: outer fault of input bearing, strength 2.5 (BPFO at 53.7 Hz, 21 dB)"
    )


def test_a_stopped_machine_neither_raises_nor_clears():
    alarms = engine()
    alarms.observe(severities((70, 10)), "run")
    assert alarms.observe(severities((None, 99), start_s=10, status="stopped"), "run") == []
    assert not alarms.states.active()[0].cleared
    loud = [indicators(at_s, 9.0, status="settling") for at_s in range(20)]
    assert engine(loud={"quantity": "rms_g", "alarm": 1}).observe(loud, "run") == []


@pytest.mark.parametrize(
    ("result", "rule", "level", "after_s"),
    [
        ({"status": "unfamiliar", "anomaly_score": 9.0}, "unfamiliar", "warning", 30),
        ({"status": "sensor_fault", "detail": "flat line"}, "sensor_fault", "alarm", 5),
        ({"status": "error"}, "error", "alarm", 5),
        ({"anomaly_score": 1.2}, "anomaly", "warning", 5),
    ],
)
def test_default_rules(result, rule, level, after_s):
    alarms = Alarms(AlarmSettings())
    notices = alarms.observe([row(at_s, **result) for at_s in range(60)], "run")
    assert story(notices) == [(after_s, "raised", level)]
    assert (notices[0].change.rule, notices[0].actions) == (rule, {"keep", "notify"})
    assert result.get("detail", "") in notices[0].change.text
    well = [row(at_s, anomaly_score=0.3) for at_s in range(60, 80)]
    assert story(alarms.observe(well, "run")) == [(69, "cleared", level)]


def test_a_rule_watches_only_its_channels_model_and_fault():
    alarms = engine(
        wear=WEAR | {"channels": "v", "model": "gear"},
        finding={"fault": "inner"},
    )
    for others in ({"channel": "z"}, {"channel": "v", "model": "other@1"}):
        assert alarms.observe(severities((99, 10), **others), "run") == []
    assert alarms.observe([diagnosis(at_s, OUTER) for at_s in range(10)], "run") == []
    assert stops(alarms.observe(severities((99, 10), channel="u+v+w"), "run")) == ["run"]


def test_one_model_cannot_clear_what_another_sees():
    pairs = zip(severities((70, 40)), severities((0, 40), model="other@1"), strict=True)
    notices = engine().observe([each for pair in pairs for each in pair], "run")
    assert story(notices) == [(5, "raised", "alarm")]


def test_an_alarm_is_listed_until_it_is_both_over_and_acknowledged():
    alarms = engine()
    (raised,) = alarms.observe(severities((40, 10)), "run")
    assert alarms.states.acknowledge("another", START_NS) == []
    assert len(alarms.states.acknowledge(raised.change.alarm_id, START_NS + 10 * SECOND)) == 1
    assert alarms.states.acknowledge(None, START_NS) == []
    assert alarms.states.active()[0].acknowledged
    alarms.observe(severities((70, 10), (0, 20), start_s=10), "run")
    assert [(a.cleared, a.acknowledged) for a in alarms.states.active()] == [(True, False)]
    alarms.states.acknowledge(None, START_NS)
    assert alarms.states.active() == ()


def test_a_fault_that_lasts_stops_each_run_on_that_runs_own_evidence():
    alarms = engine()
    assert stops(alarms.observe(severities((70, 10)), "run")) == ["run"]
    second = severities((70, 10), start_s=100, run_id="second")
    assert alarms.observe(second[:4], "second") == []
    notices = alarms.observe(second[4:], "second")
    assert [(n.change.run_id, n.change.change) for n in notices] == [
        ("run", "cleared"),
        ("second", "raised"),
    ]
    assert stops(notices) == ["second"]
    repaired = alarms.observe(severities((0, 20), start_s=200, run_id="third"), "third")
    assert (story(repaired), stops(repaired)) == ([(210, "cleared", "alarm")], [])


def test_late_results_are_reported_once_and_stop_no_later_run():
    alarms = engine()
    alarms.observe(severities((0, 20), start_s=900, run_id="later"), "later")
    notices = alarms.observe(severities((70, 20), (0, 20), (70, 20)), "later")
    assert story(notices) == [(5, "raised", "alarm"), (5, "cleared", "alarm")]
    assert (notices[0].actions, notices[0].change.run_id) == ({"keep", "notify"}, "run")
    assert notices[0].change.text.endswith("scored late")
    assert [(a.cleared, a.acknowledged) for a in alarms.states.active()] == [(True, False)]


def test_late_results_do_not_clear_an_alarm_and_do_stop_their_own_run():
    alarms = engine()
    alarms.observe(severities((40, 20), start_s=900), "run")
    assert alarms.observe(severities((0, 60)), "run") == []
    assert stops(alarms.observe(severities((70, 20), start_s=60), "run")) == ["run"]
    assert [(a.raised.level, a.cleared) for a in alarms.states.active()] == [("warning", False)]


BURSTS = st.lists(
    st.tuples(
        st.sampled_from(["a", "b", "c"]),
        st.sampled_from(["a", "b", "c", None]),
        st.sampled_from(["gear@abc", "other@1"]),
        st.sampled_from([0, 40, 70]),
        st.integers(0, 200),
    ),
    max_size=12,
)


@given(BURSTS)
@example([("c", "c", "gear@abc", 40, 0), ("c", "a", "gear@abc", 70, 0)])  # raised at one instant
def test_whatever_the_order_only_the_open_runs_own_fault_stops_it(bursts):
    alarms, faulty, changes = engine(), set(), []
    for run_id, open_run_id, model, value, start_s in bursts:
        faulty |= {run_id} if value == 70 else set()
        rows = severities((value, 12), start_s=start_s, run_id=run_id, model=model)
        notices = alarms.observe(rows, open_run_id)
        assert set(stops(notices)) <= faulty & {open_run_id}
        changes += [notice.change for notice in notices]
    held = {a.raised.alarm_id for a in alarms.states.active() if not a.cleared}
    last = {change.alarm_id: change.change for change in changes}
    assert held == {alarm_id for alarm_id, change in last.items() if change == "raised"}


@given(
    st.lists(st.tuples(st.sampled_from([0, 29, 40, 70]), st.integers(1, 15)), max_size=8), st.data()
)
def test_the_size_of_the_batches_changes_nothing(spans, data):
    rows, alarms = severities(*spans), engine()
    cuts = [0, *sorted(data.draw(st.lists(st.integers(0, len(rows))))), len(rows)]
    batched = [notice for a, b in pairwise(cuts) for notice in alarms.observe(rows[a:b], "run")]
    assert batched == engine().observe(rows, "run")


def test_silence_raises_one_alarm_that_old_results_do_not_clear():
    alarms = Alarms(AlarmSettings())
    expected = {(f"c{index}", "gear@abc"): 4.0 for index in range(6)}

    def tick(now_s):
        return alarms.tick(now_s, START_NS + now_s * SECOND, "run", expected)

    assert tick(0) == tick(34) == []
    (notice,) = tick(35)
    assert notice.change.text.startswith("no results for 30 s from gear on c0, ")
    assert notice.change.text.endswith("and 2 more")
    alarms.observe([row(0, channel=channel, run_id="old") for channel, _ in expected], "run")
    assert tick(36) == []
    alarms.observe([row(36, channel=channel) for channel, _ in expected], "run")
    assert story(tick(37)) == [(37, "cleared", "alarm")]


def test_a_misspelt_quantity_is_not_mistaken_for_health():
    alarms = engine(wear=WEAR, typo={"quantity": "severty", "alarm": 50})
    assert alarms.tick(0, START_NS, "run", GEAR) == []
    alarms.observe(severities((0, 1)), "run")
    (notice,) = alarms.tick(1, START_NS, "run", GEAR)
    assert notice.change.text.endswith("gives severty; did you mean severity?")


def test_an_external_fault_is_raised_once():
    alarms = engine()
    assert alarms.external("trip", None, START_NS, "run") == []
    (raised,) = alarms.external("trip", "overspeed", START_NS, "run")
    assert raised.actions == {"keep", "notify"}
    assert alarms.external("trip", "overspeed, 2 s ago", START_NS, "buffer") == []
    assert story(alarms.external("trip", None, START_NS + SECOND, "buffer")) == [
        (1, "cleared", "alarm")
    ]


def test_a_reload_keeps_the_alarms_of_unchanged_rules():
    alarms = engine()
    alarms.observe(severities((70, 10)), "run")
    assert alarms.configure(AlarmSettings(rules={"wear": WEAR}), None, START_NS) == []
    assert alarms.observe(severities((70, 20), start_s=10), "run") == []
    eased = AlarmSettings(rules={"wear": WEAR | {"alarm": 90}})
    assert story(alarms.configure(eased, None, START_NS + 30 * SECOND)) == [
        (30, "cleared", "alarm")
    ]
    again = alarms.observe(severities((70, 20), start_s=30), "run")
    assert story(again) == [(35, "raised", "warning")]


def test_alarms_outlive_a_restart(tmp_path):
    alarms = engine()
    notices = alarms.observe(
        severities((40, 10), (0, 20), (70, 10), (0, 20), channel="done"), "run"
    )
    notices += alarms.observe(severities((40, 10), channel="seen"), "run")
    notices += alarms.states.acknowledge(None, START_NS + 70 * SECOND)
    notices += alarms.observe(severities((40, 10), (70, 10)), "run")
    notices += alarms.observe(severities((40, 10), (0, 20), channel="over"), "run")
    with Store(f"sqlite:///{tmp_path}/db") as store:
        header = RunHeader("run", "schedule", "bench", START_NS)
        store.write_records("run", [header, *(notice.change for notice in notices)])
        restarted = engine()
        restarted.states.restore(History(store).open_alarms("bench"))
    assert restarted.states.active() == alarms.states.active()
    assert [alarm.raised.channel for alarm in restarted.states.active()] == ["z", "seen", "over"]

    restarted.tick(0, START_NS, "next", {})
    restarted.observe([row(0, run_id="next", status="stopped")], "next")
    (orphan,) = restarted.tick(ORPHAN_S + 1, START_NS, "next", {})
    assert (orphan.change.channel, orphan.change.change) == ("seen", "cleared")
