from collections import Counter

import pytest

from daq_service.pipeline.fair_queue import FairQueue


def test_each_owner_gets_the_same_time_and_none_saves_up():
    queue, used_s, cost_s = FairQueue(), Counter(), {"quick": 0.01, "slow": 0.3, "new": 0.01}

    def serve(seconds):
        used_s.clear()
        while used_s.total() < seconds:
            owner = queue.take()
            queue.charge(owner, cost_s[owner])
            used_s[owner] += cost_s[owner]
            queue.add(owner, owner)
        return dict(used_s)

    queue.add("quick", "quick")
    queue.add("slow", "slow")
    assert serve(20) == pytest.approx({"quick": 10, "slow": 10}, abs=0.3)
    queue.add("new", "new")
    assert serve(9) == pytest.approx(dict.fromkeys(cost_s, 3), abs=0.3)
