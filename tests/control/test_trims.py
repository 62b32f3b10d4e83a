import pytest

from daq_service.control.messages import SetPoint
from tests.control.sequenced_rig import SequencedRig


def settling_share(set_points, every_s):
    rig = SequencedRig()
    rig.command(SetPoint(900, 30))
    rig.until(lambda: rig.state == "manual" and not rig.conditions.settling)
    seen = []
    for set_point in set_points:
        assert rig.command(SetPoint(*set_point)).accepted
        for _ in range(round(every_s / 0.125)):
            rig.tick()
            seen.append(rig.conditions.settling)
        assert rig.sequencer.speed_rpm == set_point[0]
    return sum(seen) / len(seen)


@pytest.mark.parametrize(
    "set_points",
    [[(900 + n, 30) for n in range(100)], [(900 + 15 * (n % 2), 30 + n % 2) for n in range(40)]],
)
def test_small_trims_leave_the_machine_settled(set_points):
    assert settling_share(set_points, 0.5) == 0


def test_a_change_settles_and_so_do_trims_that_add_up_quickly():
    assert settling_share([(950, 30)], 1) == settling_share([(900, 35)], 1) == 1
    assert settling_share([(900 + 5 * n, 30) for n in range(60)], 0.25) > 0.9
    assert settling_share([(900, 30 + n) for n in range(40)], 0.5) > 0.9
