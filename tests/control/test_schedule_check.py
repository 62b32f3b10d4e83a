import json
import math
import tracemalloc

import pytest
from hypothesis import given
from hypothesis import strategies as st

from daq_service.control.messages import Start
from daq_service.control.schedule.check import load_checked, preview, summarise
from daq_service.control.schedule.points import SchedulePlan
from daq_service.errors import InputError
from daq_service.operations.examples import EXAMPLES
from daq_service.settings.rig import load_rig
from daq_service.settings.schedule import Schedule, load_schedule
from tests.control.sequenced_rig import SequencedRig, schedule

MATRIX = {"speed_rpm": [480, 720, 900], "load_percent": [0, 30, 60], "repeats": 5}


def points_of(written):
    plan = SchedulePlan(written, 50.0)
    return [plan.at(index)[0] for index in range(plan.totals.items)]


def cells(**matrix):
    points = points_of(schedule({"matrix": MATRIX | matrix, "record_s": 1}))
    return [(point.repeat, point.load_percent, point.speed_rpm) for point in points]


def test_a_matrix_goes_in_order_or_is_shuffled_within_each_repeat():
    ordered = [(r, load, s) for r in range(1, 6) for load in (0, 30, 60) for s in (480, 720, 900)]
    assert cells() == ordered
    shuffled = cells(shuffle_seed=1)
    assert shuffled == cells(shuffle_seed=1) != cells(shuffle_seed=2)
    assert sorted(shuffled) == ordered != shuffled
    assert [cell[0] for cell in shuffled] == [cell[0] for cell in ordered]


@pytest.mark.parametrize(
    ("shape", "speeds"),
    [
        ({"ramp": {"speed_rpm": [400, 800]}}, [400, 500, 600, 700, 800]),
        ({"sine": {"speed_rpm": [400, 800], "period_s": 4}}, [400, 600, 800, 600, 400]),
        ({"square": {"speed_rpm": [400, 800], "period_s": 4}}, [400, 400, 800, 800, 400]),
        ({"profile": {"time_s": [5, 6, 9], "speed_rpm": [0, 900, 0]}}, [0, 900, 600, 300, 0]),
    ],
)
def test_shapes(shape, speeds):
    (point,) = points_of(schedule(shape | {"load_percent": 30, "record_s": 4}))
    assert [point.set_points(time_s) for time_s in range(5)] == [
        (pytest.approx(s), 30) for s in speeds
    ]


nested = st.recursive(
    st.builds(lambda n: {"speed_rpm": 100 * n, "record_s": n}, st.integers(1, 9))
    | st.just({"prompt": "Wait."}),
    lambda inner: st.builds(
        lambda repeats, steps: {"loop": {"repeats": repeats, "steps": steps}},
        st.integers(1, 3),
        st.lists(inner, min_size=1, max_size=3),
    ),
    max_leaves=6,
)


def unrolled(steps):
    for step in steps:
        loop = step.get("loop")
        yield from unrolled(loop["steps"] * loop["repeats"]) if loop else [step]


@given(st.lists(nested, min_size=1, max_size=3))
def test_loops_equal_their_unrolled_form(steps):
    looped, flat = (
        SchedulePlan(schedule(*steps), 50.0),
        SchedulePlan(schedule(*unrolled(steps)), 50.0),
    )
    assert looped.totals.items == flat.totals.items
    assert looped.totals.duration_s == pytest.approx(flat.totals.duration_s)
    for index in range(flat.totals.items):
        (point, before), (expected, expected_before) = looped.at(index), flat.at(index)
        assert (point.step, before.points) == (expected.step, expected_before.points)
        assert before.duration_s == pytest.approx(expected_before.duration_s)


def test_ten_million_steps_are_never_expanded(rig):
    inner = {"loop": {"repeats": 1000, "steps": [{"speed_rpm": 300, "record_s": 2}]}}
    long = schedule({"loop": {"repeats": 10_000, "steps": [inner]}})
    tracemalloc.start()
    summary, curve = summarise(long, rig), preview(long, rig, 50)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (summary.steps, summary.duration_s) == (10**7, 2e7 + 2)
    assert curve.speed_rpm == [0, *[300] * 48, 0]
    assert peak < 1e6


def test_the_preview_shows_the_ramps_between_points(rig):
    steps = {"speed_rpm": 300, "record_s": 1}, {"speed_rpm": 900, "record_s": 1}
    assert preview(schedule(*steps), rig, 9).speed_rpm == [0, 300, 300, 600, 900, 900, 600, 300, 0]


@pytest.mark.parametrize("keep", [None, {"every_s": 60, "for_s": 5}])
def test_the_estimates_match_what_the_sequencer_does(rig, keep):
    written = schedule({"matrix": MATRIX, "settle_s": 3, "record_s": 10, "keep": keep})
    sequenced, kept_s = SequencedRig(), 0.0
    sequenced.command(Start(written))
    while sequenced.state != "idle":
        sequenced.tick()
        kept_s += 0.125 * sequenced.conditions.keep
    summary = summarise(written, rig)
    assert summary.duration_s == pytest.approx(sequenced.now_s, rel=0.02)
    assert summary.kept_s == pytest.approx(kept_s, rel=0.1)
    assert summary.bytes == pytest.approx(summary.kept_s * 7 * 51_200 * 4, rel=0.01)


@pytest.mark.parametrize("path", sorted(EXAMPLES.glob("schedules/*.yaml")), ids=lambda p: p.stem)
def test_each_example_suits_both_rigs_and_survives_json(rig, path):
    written = load_checked(path, rig)
    assert load_checked(path, load_rig(EXAMPLES / "bench.yaml")) == written
    assert Schedule.model_validate_json(written.model_dump_json()) == written
    assert Schedule.model_validate_json(written.model_dump_json(exclude_defaults=True)) == written
    assert math.isfinite(summarise(written, rig).duration_s)


@pytest.mark.parametrize(
    ("step", "message"),
    [
        ("{speed_rpm: 1501, record_s: 1}", "drive.max_speed_rpm.*0 to 1500"),
        ("{sine: {speed_rpm: [0, 1600], period_s: 2}, record_s: 1}", "1600 is beyond"),
        ("{loop: {repeats: 2, steps: [{matrix: {speed_rpm: [1, 2e3]}, record_s: 1}]}}", "2000"),
        ("{speed_rpm: -5, record_s: 1}", "greater than or equal to 0"),
        ("{load_percent: 30, record_s: 1}", "no speed"),
        ("{speed_rpm: 480}", "no length; give record_s"),
        ("{speed: 480, record_s: 1}", "did you mean speed_rpm"),
        ("{speed_rpm: 1, ramp: {speed_rpm: [1, 2]}, record_s: 1}", "given twice"),
        ("{prompt: Hello, speed_rpm: 480}", "a prompt takes no speed_rpm"),
        ("{speed_rpm: 1, steady: {channel: nose}}", "no channel nose"),
        ("{speed_rpm: 1, record_s: 1, keep: {every_s: 1, for_s: 2}}", "longer than every_s"),
        ("{profile: absent.csv}", "absent.csv"),
    ],
)
def test_a_wrong_step_is_named_by_its_line(rig, tmp_path, step, message):
    path = tmp_path / "wrong.yaml"
    path.write_text(f"steps:\n  - {{speed_rpm: 480, record_s: 1}}\n  - {step}\n")
    with pytest.raises(InputError, match=rf"wrong.yaml:3: steps\[1\].*{message}"):
        load_checked(path, rig)


@pytest.mark.parametrize(
    ("step", "message"),
    [
        ({"matrix": MATRIX | {"repeats": 5000}, "record_s": 1}, "45,000 steps outside loops"),
        ({"loop": {"repeats": 10**6, "steps": [{"matrix": MATRIX, "record_s": 1}]}}, "45,000,000"),
        ({"loop": {"repeats": 10**6, "steps": [{"record_s": 100}]}}, "1,157 days"),
    ],
)
def test_limits_on_size(step, message):
    with pytest.raises(ValueError, match=message):
        schedule(step)


def test_a_schedule_sent_as_json_cannot_name_a_file():
    named = {"steps": [{"profile": str(EXAMPLES / "schedules/duty-cycle.csv")}]}
    with pytest.raises(ValueError, match="only a schedule file"):
        Schedule.model_validate_json(json.dumps(named))


def profile_from(folder, content):
    (folder / "p.csv").write_bytes(content)
    (folder / "s.yaml").write_text("steps: [{profile: p.csv}]")
    return load_schedule(folder / "s.yaml").steps[0].profile


@pytest.mark.parametrize(
    "content",
    [
        b"time_s,speed_rpm\n0,480\n1.5,720.5\n",
        b"time_s,speed_rpm,remark\n0,480,idle\n1.5,720.5,\n",
        b"\xef\xbb\xbftime_s;speed_rpm\r\n0;480\r\n1,5;720,5\r\n;\r\n",
        b"Sweep of Monday\n\n Speed_RPM \tTime_s\n480\t0\n\n720.5\t1.5",
    ],
)
def test_a_profile_as_people_save_it(tmp_path, content):
    profile = profile_from(tmp_path, content)
    assert (profile.time_s, profile.speed_rpm) == ((0, 1.5), (480, 720.5))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"time_s,rpm\n0,480\n1,720\n", "p.csv.*rpm.*speed_rpm"),
        (b"time_s,speed_rpm\n0,480\n1,fast\n2,0\n", "p.csv:3.*fast"),
        (b"time_s,speed_rpm\n0,480\n1,\n2,0\n", "p.csv:3"),
        (b"time_s,speed_rpm\n0,480\n2,720\n1,480\n", "p.csv.*from 2 to 1"),
        (b"time_s,speed_rpm\n0,480\n1,-720\n", "p.csv:3.*speed_rpm"),
        (b"time_s,speed_rpm,lod_percent\n0,480,5\n1,720,9\n", "p.csv.*lod_percent"),
        (b"", "p.csv"),
    ],
)
def test_a_wrong_profile_is_named(tmp_path, content, message):
    with pytest.raises(InputError, match=message):
        profile_from(tmp_path, content)
