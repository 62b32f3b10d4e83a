"""The driver against the simulated drive, which was written apart from it."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from rigwatch_drivers.errors import DeviceError, DeviceSetupError
from rigwatch_drivers.fc302.alarms import in_words
from rigwatch_drivers.fc302.checks import ReferenceScale
from tests.harness import wait_for

RUN, STOP, COAST = 0x047C, 0x043C, 0x0434


def words(bench):
    return [word for _, word in bench.control_words]


def hold(drive, motion, speed_rpm, until):
    def once():
        drive.command(motion, speed_rpm)
        return reading if until(reading := drive.read()) else None

    return wait_for(once, f"the drive to follow {motion}")


def spin_up(drive, speed_rpm=900):
    assert drive.inspect("stop").faults == ()
    return hold(drive, "run", speed_rpm, lambda reading: reading.status_word == 0x0F07)


@pytest.mark.parametrize("link", ["tcp", "gateway", "serial"])
def test_runs_reads_out_and_stops(on_drive, link):
    bench, drive = on_drive(link)
    bench.plant.brake(50)
    spin_up(drive)
    reading = hold(
        drive,
        "run",
        900,
        lambda r: (
            r.heatsink_c == 36 and (r.frequency_hz, r.current_a, r.torque_nm) == (30, 4.03, 4.6)
        ),
    )
    assert bench.speed_rpm == pytest.approx(900 * (1 - 0.014), abs=0.1)
    assert bench.speed_rpm < reading.speed_rpm < 900
    hold(drive, "run", 900, lambda reading: reading.power_w == 430)
    hold(drive, "stop", 0, lambda reading: reading.status_word == 0x0607)
    wait_for(lambda: bench.speed_rpm == 0)
    assert set(words(bench)) == {RUN, STOP}
    assert bench.drive.inverter.reference == 0
    assert bench.drive.registers.settings_written == 0


def test_reports_its_setup(on_drive):
    _, drive = on_drive(parameters={"3-41": 300, "3-42": 600, "8-03": 12})
    setup = drive.inspect()
    assert (setup.simulated, setup.timeout_s) == (True, 1.2)
    assert (setup.ramp_up_rpm_per_s, setup.ramp_down_rpm_per_s) == (600, 300)


@pytest.mark.parametrize(
    "parameters",
    [
        {"0-02": 1, "3-03": 60_000},  # references in Hz
        {"3-00": 1, "3-02": 300_000, "3-03": 3_000_000},  # 3-02 plays no part in this range
    ],
)
def test_reference_follows_the_drives_own_scale(on_drive, parameters):
    bench, drive = on_drive(parameters=parameters)
    spin_up(drive, 720)
    assert bench.plant.field_rpm == pytest.approx(720, abs=0.2)


@given(st.floats(-1e6, 1e6), st.floats(1, 30_000))
def test_reference_never_wraps_into_reverse(speed_rpm, full_rpm):
    assert 0 <= ReferenceScale(full_rpm, 1).reference(speed_rpm) <= 0x4000


WRONG = {
    "8-04": [0, 1, 2, 3, 4, 7],
    "8-03": [21, 600, 65_536 + 10, 2],
    "8-10": [1],
    "8-01": [1, 2],
    "8-02": [0, 2],
    "8-14": [2],
    "8-50": [0, 1, 2],
    "8-53": [0, 3],
    "14-20": [1, 13],
    "5-13": [14],
    "5-10": [9],
    "5-19": [3],
    "13-00": [1],
    "0-10": [9],
    "1-00": [2, 3],
    "3-02": [100_000],
    "3-03": [1_499_000, 0],
    "3-10": [500, -500],
    "3-13": [2],
    "3-14": [100],
    "3-15": [1],
    "3-16": [20],
    "3-17": [2],
    "3-18": [1],
    "4-10": [1, 2],
    "4-11": [100],
    "4-13": [1400],
}


def test_each_wrong_parameter_is_named_and_forbids_a_start(on_drive):
    bench, drive = on_drive()
    for name, values in WRONG.items():
        right = bench.drive.inverter.memory[int(name.replace("-", ""))]
        for value in values:
            bench.set_parameter(name, value)
            (fault,) = drive.inspect().faults
            assert f"parameter {name} " in fault and "Set it to" in fault
            with pytest.raises(DeviceError, match="may not run"):
                drive.command("run", 100)
        bench.set_parameter(name, right)
    assert drive.inspect().faults == ()
    assert words(bench) == []


def test_a_factory_fresh_drive_gets_all_its_faults_at_once(on_drive):
    bench, drive = on_drive()
    bench.drive.inverter.memory.restore_factory_settings()
    named = {fault.split()[2] for fault in drive.inspect().faults}
    assert named == {"8-04", "8-53", "5-13", "3-15", "3-16"}


def test_the_preset_is_read_at_entry_0_wherever_the_pointer_was_left(on_drive):
    bench, drive = on_drive(parameters={"3-10": 1000})
    bench.drive.registers.answer(bytes.fromhex("06 0008 0003"))
    assert "3-10" in drive.inspect().faults[0]


def test_never_runs_uninspected_or_too_fast(on_drive):
    bench, drive = on_drive()
    with pytest.raises(DeviceError, match="may not run"):
        drive.command("run", 100)
    drive.inspect()
    for speed_rpm in (1501, -1, float("nan")):
        with pytest.raises(DeviceSetupError, match="max_speed_rpm"):
            drive.command("run", speed_rpm)
    drive.close()
    drive.open()
    with pytest.raises(DeviceError, match="may not run"):
        drive.command("run", 100)
    assert words(bench) == []


def test_a_drive_that_acknowledges_but_listens_to_another_port_is_not_started(on_drive):
    bench, drive = on_drive(parameters={"8-02": 3})
    assert drive.inspect("stop").faults == ()
    with pytest.raises(DeviceSetupError, match="8-02"):
        drive.command("run", 600)
    assert RUN not in words(bench)


def test_a_reference_that_something_adds_to_is_not_started(on_drive):
    bench, drive = on_drive()
    drive.inspect("stop")
    bench.set_parameter("3-15", 1)
    with pytest.raises(DeviceSetupError, match=r"sent 600 rpm but shows 750 rpm"):
        drive.command("run", 600)
    assert RUN not in words(bench)


@pytest.mark.parametrize("shift", [0, 1])
def test_finds_an_option_cards_process_data_by_reading(on_drive, shift):
    bench, drive = on_drive()
    bench.drive.registers.has_50000 = False
    bench.drive.registers.block_shift = shift
    drive.command("stop")
    spin_up(drive, 1500 * RUN / 0x4000)  # as a control word, this reference would start the motor
    assert words(bench)[:4] == [STOP] * 4
    assert bench.drive.inverter.reference == RUN
    hold(drive, "stop", 0, lambda reading: reading.speed_rpm == 0)


@pytest.mark.parametrize("link", ["tcp", "serial"])
def test_a_power_cycle_never_restarts_the_motor(on_drive, link):
    bench, drive = on_drive(link, parameters={"8-04": 0})
    bench.set_parameter("8-04", 5, permanently=False)
    spin_up(drive)
    bench.inject("power_off")
    bench.clear("power_off")
    before = len(words(bench))
    with pytest.raises(DeviceError):
        drive.read()
        drive.command("run", 900)
    assert RUN not in words(bench)[before:]
    drive.close()
    drive.open()
    assert "8-04" in drive.inspect("stop").faults[0]


def test_hand_and_terminal_27_show_in_the_reading(on_drive):
    bench, drive = on_drive()
    bench.inject("hand")
    assert (drive.read().bus_control, drive.read().enabled) == (False, True)
    bench.clear("hand")
    bench.inject("terminal_27")
    reading = drive.read()
    assert (reading.bus_control, reading.enabled, reading.tripped) == (True, False, False)


def test_the_timeout_alarm_is_told_from_others_and_reset_leaves_the_start_bit_off(on_drive):
    bench, drive = on_drive(parameters={"8-03": 5})
    drive.command("stop")
    reading = wait_for(lambda: reading if (reading := drive.read()).tripped else None)
    assert reading.timed_out and reading.alarms == ("control word timeout (alarm 17)",)
    bench.inject("terminal_37")
    assert not drive.read().timed_out
    bench.set_parameter("8-03", 600)
    drive.reset()
    assert drive.read().alarms == ("Safe Torque Off (alarm 68)",)
    bench.clear("terminal_37")
    drive.reset()
    assert not drive.read().tripped
    assert set(words(bench)) == {STOP, 0x04BC}


def test_coast_stops_a_shaft_that_ignores_stop(on_drive):
    bench, drive = on_drive()
    spin_up(drive, 120)
    bench.inject("ignore_stop")
    drive.command("stop")
    assert drive.read().status_word & 1 << 11
    hold(drive, "coast", 0, lambda reading: reading.speed_rpm == 0 and not reading.enabled)
    assert words(bench)[-1] == COAST


# Troubles that others have reported with these drives.


def test_power_may_be_negative(on_drive):
    """github.com/htoraby/STM32_Main, commit 011e2183."""
    _, drive = on_drive(parameters={"3-42": 60_000})
    spin_up(drive)
    reading = hold(drive, "stop", 0, lambda reading: (reading.power_w or 0) < 0)
    assert -400 <= reading.power_w <= -300


def test_warning_words_use_all_32_bits():
    """github.com/htoraby/STM32_Main, commit 213002ba."""
    assert in_words({"16-92": 0x4200_0000, "16-93": 0x8000_0000}) == (
        "current limit (warning 59)",
        "Safe Torque Off (warning 68)",
        "unnamed warning (16-93 bit 31)",
    )


def test_alarms_carry_the_displays_number_not_the_bits(on_drive):
    """github.com/tomm129/desktop-tutorial took one for the other."""
    bench, drive = on_drive()
    for number in (28, 69, 65, 13, 12, 11, 10, 9, 8, 7, 33, 4, 50, 2, 38, 26, 30, 31, 32, 34, 63):
        bench.inject("alarm", number)
        (alarm,) = drive.read().alarms
        assert alarm.endswith(f"(alarm {number})")
        bench.clear("alarm")
        bench.drive.inverter.alarms.clear()
    bench.inject("alarm", 14)
    assert drive.read().alarms[1].startswith("trip lock")


def test_every_run_command_carries_the_whole_state(on_drive):
    """FluidNC pull request 1128; and an FC 51 that stood still with only its start coil set."""
    bench, drive = on_drive()
    spin_up(drive, 750)
    bench.drive.inverter.reference = bench.drive.inverter.control_word = 0
    drive.command("run", 750)
    assert (bench.drive.inverter.control_word, bench.drive.inverter.reference) == (RUN, 0x2000)
