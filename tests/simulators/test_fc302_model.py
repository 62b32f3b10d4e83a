"""The simulated drive, spoken to in the manual's frames, on a clock that never waits."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from rigwatch_simulators.clock import SteppedClock
from rigwatch_simulators.fc302.inverter import Inverter
from rigwatch_simulators.fc302.registers import Registers
from rigwatch_simulators.fc302.wire import Wire
from rigwatch_simulators.plant import Plant
from rigwatch_simulators.settings import SimulationSettings

RUN = "01 06 C3 4F 04 7C 87 78"
STOP = "01 06 C3 4F 04 3C 86 88"
HALF_SPEED = "01 06 C3 59 20 00 7C 5D"
READ_STATUS = "01 03 C4 17 00 01 09 3E"
SAVE = "01 05 00 40 FF 00 8D EE"
CLOSED_LOOP = "01 06 03 E7 00 01 F8 79"


class Drive:
    def __init__(self, **parameters):
        self.plant = Plant(SimulationSettings(), SteppedClock())
        self.inverter = Inverter(self.plant)
        self.registers = Registers(self.inverter)
        self.wire = Wire(self.inverter, self.registers, rtu=True, address=1)
        for name, counts in parameters.items():
            self.inverter.memory.set(name[1:].replace("_", "-"), counts)

    def ask(self, frame):
        for byte in bytes.fromhex(frame):
            self.wire.receive(bytes([byte]))
        return self.wire.due().hex(" ").upper()

    def repeat(self, frame, seconds):
        """Returns the field's speed afterwards."""
        for _ in range(round(seconds * 10)):
            self.ask(frame)
            self.plant.clock.sleep(0.1)
        self.inverter.update()
        return round(self.plant.field_rpm)

    def spin(self):
        self.ask(HALF_SPEED)
        assert self.repeat(RUN, 2) == 750
        return self


@pytest.mark.parametrize(
    ("frame", "reply"),
    [
        ("01 0F 00 00 00 20 04 7C 04 99 19 37 43", "01 0F 00 00 00 20 54 13"),
        ("01 01 00 20 00 10 3C 0C", "01 01 02 07 06 3B CE"),
        ("01 03 0B D5 00 02 D7 D7", "01 03 04 00 16 E3 60 52 EF"),
        (CLOSED_LOOP, CLOSED_LOOP),
        ("01 10 04 D7 00 02 04 00 00 02 E2 0C FC", "01 10 04 D7 00 02 F0 C0"),
        (SAVE, SAVE),
        (STOP, STOP),
        ("01 10 0A F9 00 02 04 04 7C 20 00 9B 09", "01 10 0A F9 00 02 92 21"),
        (RUN[:-1] + "9", ""),  # a wrong CRC
    ],
)
def test_answers_as_the_manual_does(frame, reply):
    assert Drive().ask(frame) == reply


def test_coils_run_it_at_40_percent_and_the_status_word_says_so():
    drive = Drive()
    assert drive.repeat("01 0F 00 00 00 20 04 7C 04 99 19 37 43", 2) == 600
    assert drive.ask(READ_STATUS) == "01 03 02 0F 07 FC 76"
    drive.registers.has_50000 = False
    assert drive.ask(READ_STATUS) == "01 83 02 C0 F1"


def test_stop_and_trip_needs_no_traffic_and_does_not_restart():
    drive = Drive().spin()
    drive.plant.clock.sleep(1.4 + 0.5)
    assert drive.plant.speed_rpm == pytest.approx((750 - 0.5 * 900) * 0.996)
    assert drive.repeat(RUN, 3) == 0
    assert drive.inverter.alarms == {17}


@pytest.mark.parametrize(
    ("function", "silent", "after"), [(0, 750, 750), (2, 0, 750), (4, 3600, 750)]
)
def test_the_other_timeout_functions_are_as_dangerous_as_the_real_ones(function, silent, after):
    drive = Drive(p8_04=function).spin()
    assert (drive.repeat("", 10), drive.repeat(RUN, 5)) == (silent, after)


def test_both_readings_of_the_timeout_rule():
    strict, lax = Drive().spin(), Drive().spin()
    lax.plant.inject("any_frame_feeds_timeout")
    assert (strict.repeat(READ_STATUS, 5), lax.repeat(READ_STATUS, 5)) == (0, 750)
    assert lax.repeat("", 5) == 0


def test_a_word_without_the_valid_bit_is_no_stop():
    drive = Drive(p8_04=0).spin()
    drive.registers.answer(bytes.fromhex("06 C34F 0000"))
    assert drive.repeat("", 3) == 750


def test_a_pending_start_is_obeyed_when_hand_or_terminal_27_lets_go():
    for fault in ("hand", "terminal_27"):
        drive = Drive().spin()
        drive.plant.inject(fault)
        assert drive.repeat(RUN, 3) == 0
        drive.plant.clear(fault)
        assert drive.repeat(RUN, 3) == 750


def test_a_live_start_terminal_beats_a_bus_stop_under_logic_or():
    for select, speed in ((3, 750), (1, 0)):
        drive = Drive(p8_53=select).spin()
        drive.plant.inject("terminal_18")
        assert drive.repeat(STOP, 3) == speed


def test_only_what_went_to_eeprom_survives_a_power_cycle():
    for frames, kept in (([CLOSED_LOOP], 0), ([SAVE, CLOSED_LOOP], 1)):
        drive = Drive()
        for frame in frames:
            drive.ask(frame)
        drive.plant.inject("power_off")
        assert drive.ask(READ_STATUS) == ""
        drive.plant.clear("power_off")
        assert drive.inverter.memory[100] == kept


@given(st.sampled_from([1, 3, 5, 6, 15, 16, 43]), st.binary(max_size=12))
def test_any_request_gets_a_reply_or_an_exception(function, data):
    reply = Drive().registers.answer(bytes([function]) + data)
    assert reply[0] == function or (reply[0] == function | 0x80 and reply[1] in (1, 2, 3))
