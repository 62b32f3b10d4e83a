import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import ValidationError

from rigwatch_models.diagnostics.machine import Bearing, Machine, machine_with_bearing
from rigwatch_models.errors import ModelError
from rigwatch_models.monitor_kinds import builtin_id
from tests.models.diagnostics.signals import GEARBOX

BPFO = pytest.approx(3.5848, abs=1e-4)


@pytest.mark.parametrize(
    ("model", "published"),
    [
        ("6205", (3.5848, 5.4152, 4.7135 / 2, 0.39828)),
        ("6203", (3.0530, 4.9469, 3.9874 / 2, 0.3817)),
        ("uer204", (3.083, 4.917, 2.066, 0.385)),
        ("ZA-2115", [hz * 60 / 2000 for hz in (236.4, 296.9, 139.9, 14.77)]),
    ],
)
def test_the_catalogue_gives_the_published_orders(model, published):
    assert Bearing(model=model).orders == pytest.approx(tuple(published), rel=1.5e-3)


@given(st.integers(6, 14), st.floats(0.05, 0.3), st.floats(0, 60))
def test_the_races_share_the_balls(balls, ratio, contact_deg):
    orders = Bearing(balls=balls, ball_mm=40 * ratio, pitch_mm=40, contact_deg=contact_deg).orders
    assert orders.bpfo + orders.bpfi == pytest.approx(balls)
    assert orders.bpfo < orders.bpfi


def test_every_frequency_follows_from_the_motor():
    lines = {line.name: line.frequency_hz for line in GEARBOX.lines(900)}
    assert lines["output 1x"] == pytest.approx(10)
    assert lines["pinion/wheel mesh"] == pytest.approx(450)
    assert lines["input BPFO"] == pytest.approx(53.77, abs=0.01)


def test_speeds_pass_through_stages_and_belts_in_any_order():
    machine = Machine.model_validate(
        {
            "shafts": {"brake": {"driven_by": "output", "ratio": 2}},
            "gears": {
                "d": {"shaft": "output", "teeth": 48, "driven_by": "c"},
                "c": {"shaft": "lay", "teeth": 16},
                "b": {"shaft": "lay", "teeth": 80, "driven_by": "a"},
                "a": {"teeth": 32},
            },
        }
    )
    assert machine.shaft_ratios()["brake"] == pytest.approx(32 / 80 * 16 / 48 * 2)


@pytest.mark.parametrize(
    ("section", "cause"),
    [
        ({"bearings": {"b": 6999}}, "no bearing '6999'"),
        ({"bearings": {"b": {"model": 6205, "balls": 9}}}, "in one way"),
        ({"bearings": {"b": {"balls": 9, "ball_mm": 7.9}}}, "in one way"),
        ({"bearings": {"b": {"balls": 9, "ball_mm": 39, "pitch_mm": 7.9}}}, "do not suit"),
        ({"bearings": {"b": {"balls": 9, "ball_mm": 0.31, "pitch_mm": 39}}}, "do not suit"),
        ({"bearings": {"b": {"bpfo": 5.4, "bpfi": 3.6}}}, "swap"),
        ({"bearings": {"b": {"model": 6205, "shaft": "lost"}}}, "nothing links shaft lost"),
        ({"gears": {"a": {"teeth": 30, "driven_by": "x"}}}, "not a gear"),
        ({"gears": {"a": {"teeth": 30}, "b": {"teeth": 45, "driven_by": "a"}}}, "two speeds"),
        ({"shafts": {"a": {"driven_by": "b"}, "b": {"driven_by": "a"}}}, "nothing links"),
        ({"shafts": {"a": {"ratio": 1e-9}}}, "past the limit"),
        ({"zone_limits_mm_s": [4.5, 1.8, 0.71]}, "rise"),
        ({"motor_poles": 3}, "multiple of 2"),
    ],
)
def test_a_wrong_section_says_why(section, cause):
    with pytest.raises(ValidationError, match=cause):
        Machine.model_validate(section)


def test_a_bearing_on_the_command_line():
    by_geometry = machine_with_bearing("balls=9, ball_mm=7.94, pitch_mm=39.04")
    assert by_geometry.bearings["bearing"].orders == Bearing(model="6205").orders
    assert machine_with_bearing("6205-2RS/C3").lines(60)[1][:2] == ("6205-2RS-C3 BPFO", BPFO)
    for text in (
        "",
        "62052",
        "6205E",
        "balls=9,ball_mm=7,94,pitch_mm=39",
        "balls=9,balls=8",
        "balls=nan",
        "x=1",
    ):
        with pytest.raises(ModelError, match="--bearing"):
            machine_with_bearing(text)


def test_a_bearing_may_be_left_to_its_own_channels():
    near = {"model": 6205, "channels": ["x"]}
    machine = Machine.model_validate({"bearings": {"near": near, "any": 6203}})
    assert list(machine.seen_from("x").bearings) == ["near", "any"]
    assert list(machine.seen_from("y").bearings) == ["any"]
    with pytest.raises(ValueError, match="not an accelerometer"):
        machine.check_channels(["y"])


def test_an_id_changes_only_with_what_its_results_depend_on():
    other = machine_with_bearing("6203")
    assert builtin_id("diagnostics", GEARBOX) != builtin_id("diagnostics", other)
    assert builtin_id("indicators", GEARBOX) == builtin_id("indicators", other)
