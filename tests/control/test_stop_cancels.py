"""A stop cancels every question that is open, even if it finds the rig at rest."""

import pytest

from daq_service.control.messages import Order, SetPoint
from tests.control.sequenced_rig import SequencedRig

IN_PLACE = Order("stop", keep_place=True)


@pytest.mark.parametrize(
    ("state", "stop", "answer"),
    [
        ("idle", Order("stop"), lambda seen: SetPoint(600, seen=seen)),
        ("idle", IN_PLACE, lambda seen: SetPoint(600, seen=seen)),
        ("idle", SetPoint(0), lambda seen: SetPoint(600, seen=seen)),
        ("paused", IN_PLACE, lambda seen: Order("resume", seen=seen)),
        ("tripped", Order("stop"), lambda seen: Order("reset", seen=seen)),
    ],
)
def test_an_answer_from_before_a_stop_is_refused(state, stop, answer):
    rig = SequencedRig(tripped="too hot" if state == "tripped" else None)
    if state == "paused":
        rig.command(SetPoint(600))
        rig.command("pause")
        rig.until("paused")
    seen = rig.sequencer.situation
    stopped = rig.command(stop)
    assert "(a stop was given)" in rig.command(answer(seen)).text
    assert rig.state == state
    assert rig.command(answer(stopped.situation)).accepted
