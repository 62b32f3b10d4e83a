import pytest

from daq_service.alarms.blindness import LiveView
from daq_service.settings.alarms import Rule
from tests.alarms.test_engine import WEAR, engine
from tests.rows import SECOND, START_NS, indicators, row


class Watched:
    """One tick a second. Beside the severity model on z are monitors that the rule cannot use."""

    def __init__(self, **keys):
        self.alarms, self.now_s, self.raised = engine(wear=WEAR | keys), 0, []

    def run(self, seconds, motion="turning", late=False, **result):
        """The second at which the pause is ordered, and its cause."""
        for passed_s in range(seconds):
            self.now_s = now_s = self.now_s + 1
            rows = [
                row(now_s, **result),
                row(now_s, model="odd@1", anomaly_score=0.1),
                indicators(now_s, 1.0, channel="y"),
            ]
            expected = {(each.channel, each.model): 0.5 for each in rows}
            view = LiveView(motion, expected, rows[late:], list(expected)[:late])
            notices, pause = self.alarms.check_sight(now_s, START_NS + now_s * SECOND, "run", view)
            self.raised += [(now_s, n.change.level) for n in notices if n.change.change == "raised"]
            if pause:
                return passed_s + 1, pause
        return None


@pytest.mark.parametrize(
    ("blinded", "cause"),
    [
        ({"status": "settling"}, "has not settled"),
        ({"status": "unfamiliar"}, "unfamiliar to gear"),
        ({"status": "sensor_fault", "detail": "flat line"}, "sensor has a fault (flat line)"),
        ({"status": "error"}, "gear fails"),
        ({"late": True}, "results of gear are late"),
        ({"late": True, "motion": "leading in"}, "results of gear are late"),
    ],
)
def test_a_blind_stop_rule_warns_and_then_pauses_each_time(blinded, cause):
    watched = Watched()
    assert watched.run(300, severity=1.0) is None
    for _ in range(2):
        after_s, text = watched.run(300, **blinded)
        assert after_s == 121 and "rule wear has judged nothing on z" in text and cause in text
        assert watched.run(300, "resting", status="stopped") is None
    assert watched.raised[:2] == [(331, "warning"), (421, "alarm")]


def test_a_rule_that_never_had_a_value_is_blind_too():
    assert "late" in Watched().run(200, late=True)[1]
    assert "none of its monitors gives severty" in Watched(quantity="severty").run(200)[1]


def test_a_schedule_s_own_wait_warns_but_does_not_pause():
    watched = Watched()
    assert watched.run(1800, "leading in", status="settling") is None
    assert watched.run(2, status="settling") is watched.run(10, severity=1.0) is None
    assert [level for _, level in watched.raised] == ["warning"]
    assert all(alarm.cleared for alarm in watched.alarms.states.active())


def test_only_a_rule_that_stops_has_the_time():
    assert Watched(actions=["keep"]).run(300, late=True) is None
    with pytest.raises(ValueError, match="`blind_s` applies"):
        Rule(quantity="severity", alarm=1, blind_s=5)
