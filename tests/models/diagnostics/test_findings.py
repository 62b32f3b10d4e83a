import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rigwatch_drivers.block import Channel
from rigwatch_models.diagnostics.features import FEATURES
from rigwatch_models.diagnostics.machine import Machine, machine_with_bearing
from rigwatch_models.errors import ModelError
from rigwatch_simulators.plant import Plant, slip
from rigwatch_simulators.sensors import Sensors
from rigwatch_simulators.settings import SimulationSettings
from tests.models.diagnostics.signals import (
    ACCELEROMETER,
    DEFECTS,
    GEARBOX,
    MESH,
    PHASES,
    RATE,
    faults,
    score,
    strikes,
    tones,
    turns_at,
)

BEARING = machine_with_bearing("6205")
TACHOMETER = Channel("t", "tachometer", "V", pulses_per_rev=2)


def machine_signal(turns, order=None, modulation=0.0, lines=MESH, jitter=0.005):
    random = np.random.default_rng(7)
    signal = tones(turns, lines) + 0.1 * random.standard_normal(len(turns))
    return signal + strikes(turns, order, random, modulation, jitter) if order else signal


@settings(max_examples=60)
@given(st.sampled_from(list(DEFECTS)), st.floats(6, 50), st.floats(0.98, 1.02), st.floats(20, 60))
def test_a_bearing_fault_is_named_though_the_stated_speed_is_off(fault, hz, error, turns):
    order, modulation = DEFECTS[fault]
    if any(abs(order * hz / hum - 1) < 0.025 for hum in (50, 60, 100, 120, 200, 240, 300, 360)):
        hz *= 1.06  # a line at the mains' frequency is never a finding
    signal = machine_signal(turns_at(hz, hz, turns / hz), order, modulation, lines={})
    result = score("diagnostics", signal, 60 * hz * error, BEARING)
    assert faults(result) == [fault]
    assert result.findings[0].evidence[0].frequency_hz == pytest.approx(order * hz, rel=0.005)


@pytest.mark.parametrize("speed_from", ["drive", "lagging drive", "tachometer"])
@pytest.mark.parametrize("fault", DEFECTS)
def test_orders_hold_during_a_sweep(fault, speed_from):
    turns = turns_at(8, 15, 4)
    order, modulation = DEFECTS[fault]
    signal = machine_signal(turns, order, modulation)
    if speed_from == "tachometer":
        both = [signal, 5.0 * (2 * turns % 1 < 0.3)]
        result = score("diagnostics", both, np.nan, GEARBOX, [ACCELEROMETER, TACHOMETER])
    else:
        stated = np.array([480, 900]) * 1.015 - 15 * (speed_from == "lagging drive")
        result = score("diagnostics", signal, stated, GEARBOX)
    assert faults(result) == [fault]
    orders = [line.order for line in result.findings[0].evidence[:4]]
    assert orders == pytest.approx(order * np.arange(1, 5), rel=0.002)
    assert result.indicators["shaft_rpm"] == pytest.approx(690, rel=0.001)


def test_a_sine_profile_is_followed_from_a_lagging_drive():
    t = turns_at(1, 1, 4)
    turns = 11.5 * t - 3.5 * 8 / (2 * np.pi) * (np.cos(2 * np.pi * t / 8) - 1)
    stated = 60 * (11.5 + 3.5 * np.sin(2 * np.pi * (np.linspace(0, 4, 16) - 0.1) / 8)) * 1.01
    result = score("diagnostics", machine_signal(turns, DEFECTS["outer"][0]), stated, GEARBOX)
    assert faults(result) == ["outer"]


@given(st.floats(-2, 5))
@settings(max_examples=20)
def test_slip_is_measured_from_the_mesh(slip_percent):
    hz = 15 * (1 - slip_percent / 100)
    result = score("diagnostics", machine_signal(turns_at(hz, hz, 2.2)), 900, GEARBOX)
    assert result.indicators["slip_percent"] == pytest.approx(slip_percent, abs=0.02)
    assert not result.findings


@pytest.mark.parametrize(("order", "gear"), [(1, "pinion"), (2 / 3, "wheel")])
def test_a_tooth_is_put_on_its_own_gear(order, gear):
    signal = machine_signal(turns_at(12, 12, 4), order, jitter=0)
    result = score("diagnostics", signal, 730, GEARBOX)
    assert [(finding.fault, finding.part) for finding in result.findings] == [("gear", gear)]
    assert result.indicators[f"{gear}.fm4"] > 3


def test_gear_indicators_of_a_closed_form():
    lines = {30: 1.0, 29: 0.1, 31: 0.1, 34: 0.05, 60: 0.5}
    turns = turns_at(12, 12, 4)
    values = score("diagnostics", tones(turns, lines), 720, GEARBOX).indicators
    assert values["pinion.sideband_ratio"] == pytest.approx(0.25, rel=0.02)
    assert values["pinion.fm0"] == pytest.approx(np.ptp(tones(turns, lines)) / 1.5, rel=0.03)
    assert values["pinion.fm4"] == pytest.approx(1.5, rel=0.02)  # one sine is left


@pytest.mark.parametrize("model", ["6205", "6203", "ZA-2115"])
@pytest.mark.parametrize("order", [1, 2 / 3, 2, 3, 100 / 18.4, 120 / 18.4])
def test_strikes_from_shafts_and_the_mains_are_no_bearing_fault(model, order):
    turns = turns_at(18.4, 18.4, 3)
    signal = machine_signal(turns, order, lines={1: 0.05, 2: 0.04, 3: 0.03}, jitter=0)
    assert not score("diagnostics", signal, 18.4 * 61, machine_with_bearing(model)).findings


def test_the_swell_of_a_sound_bearing_is_no_fault():
    turns = turns_at(25.5, 25.5, 4)
    swell = 1 + tones(turns, {DEFECTS["outer"][0]: 0.2, 2 * DEFECTS["outer"][0]: 0.06})
    result = score("diagnostics", machine_signal(turns, lines={}) * swell, 1530, BEARING)
    assert result.indicators["6205.outer_db"] > 20
    assert not result.findings


def test_one_knock_is_no_tooth():
    signal = machine_signal(turns_at(12, 12, 4))
    signal[50_000:50_050] += 100 * np.sin(np.arange(50))
    assert not score("diagnostics", signal, 720, GEARBOX).findings


def test_like_bearings_on_one_shaft_are_named_together():
    machine = Machine.model_validate({"bearings": {"front": 6205, "rear": 6205}})
    signal = machine_signal(turns_at(20, 20, 2), DEFECTS["outer"][0])
    assert score("diagnostics", signal, 1200, machine).findings[0].part == "front or rear"


@pytest.mark.parametrize(
    ("rpm", "status"),
    [
        (np.nan, "unfamiliar"),
        (0, "stopped"),
        (100, "unfamiliar"),
        ([50, 900], "settling"),
        (1e6, "unfamiliar"),
    ],
)
def test_a_window_that_cannot_be_judged_says_so(rpm, status):
    result = score("diagnostics", machine_signal(turns_at(12, 12, 2)), rpm, GEARBOX)
    assert (result.status, result.findings) == (status, ())


@settings(max_examples=60)
@given(
    st.integers(1024, 30_000),
    st.floats(200, 20_000),
    st.floats(0.4, 2.5),
    st.sampled_from([1e-20, 1.0, 1e20]),
    st.sampled_from([1000, 12_000, RATE]),
    st.sampled_from([0.0, 1.0]),
)
def test_noise_and_tones_of_any_size_give_no_finding(count, rpm, change, scale, rate, noise):
    random = np.random.default_rng(count)
    signal = scale * (noise * random.standard_normal(count) + np.sin(0.3 * np.arange(count)))
    result = score("diagnostics", signal, [rpm, rpm * change], GEARBOX, rate=rate)
    assert not result.findings
    assert np.isfinite(list(result.indicators.values())).all()


def simulated(rpm, load, damage=None):
    """The findings of an accelerometer and the currents, at the speed that a drive states."""
    faults_ = [{"type": damage, "severity": 100 if damage == "cage" else 50}] if damage else []
    plant = Plant(SimulationSettings(speed_rpm=rpm, load_percent=load, faults=faults_))
    samples = Sensors(plant, "rig", 51_200, (ACCELEROMETER, *PHASES)).read(2000, 4 * 51_200)
    stated = rpm / (1 - slip(load / 100))
    results = [
        score("diagnostics", samples[0], stated, GEARBOX, rate=51_200),
        score("diagnostics", samples[1:], stated, GEARBOX, PHASES, 51_200),
        score("currents", samples[1:, :51_200], stated, GEARBOX, PHASES, 51_200),
    ]
    assert [result.status for result in results] == ["ok"] * 3
    return [(finding.fault, finding.part) for result in results for finding in result.findings]


@pytest.mark.parametrize("rpm", [300, 480, 720, 900, 1480])
def test_the_healthy_simulated_rig_has_no_finding(rpm):
    assert [simulated(rpm, load) for load in (0, 30, 60, 100)] == [[]] * 4


@pytest.mark.parametrize("damage", ["tooth", "inner", "outer", "ball", "cage"])
def test_the_simulated_rigs_faults_are_named(damage):
    expected = ("gear", "pinion") if damage == "tooth" else (damage, "input")
    assert [simulated(720, 60, damage), simulated(900, 0, damage)] == [[expected]] * 2


def test_front_ends_name_what_they_measure_and_what_they_lack():
    signal = machine_signal(turns_at(12, 12, 3), *DEFECTS["inner"]).astype(np.float32)
    batch = np.stack([signal] * 3)[None]
    for features in FEATURES.values():
        values = features.compute(GEARBOX, RATE, batch, np.array([725.0]))
        assert values.shape == (1, len(features.names(3, GEARBOX)))
        assert np.isfinite(values).all()
    findings = FEATURES["findings"]
    values = findings.compute(GEARBOX, RATE, batch[:, :1], np.array([725.0]))[0]
    assert np.array(findings.names(1, GEARBOX))[values > 0].tolist() == ["input.inner"]
    assert np.isnan(findings.compute(GEARBOX, RATE, batch, np.array([np.nan]))).all()
    with pytest.raises(ModelError, match="--bearing"):
        findings.names(1, Machine())
    with pytest.raises(ModelError, match="three phase"):
        FEATURES["currents"].names(2, Machine())
