"""Bytes on the line: Danfoss's frames, and links that lose, delay, garble and echo them."""

import os
import select
import sys
import threading
from contextlib import closing

import pytest

from rigwatch_drivers.errors import DeviceError, DeviceSetupError
from rigwatch_drivers.fc302.drive import Fc302Drive
from rigwatch_drivers.fc302.link import LostFrameError, ModbusLink, RefusedError
from rigwatch_drivers.fc302.parameters import read_parameter
from rigwatch_drivers.fc302.process_data import ProcessData
from rigwatch_drivers.fc302.settings import Fc302Settings
from tests.drivers.test_fc302 import RUN, STOP, hold, spin_up, words
from tests.harness import free_port, wait_for

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs pseudo-terminals")

READ_3_03 = "01 03 0B D5 00 02 D7 D7"
READ_STATUS = "01 03 C4 17 00 01 09 3E"
RUN_WORD = "01 06 C3 4F 04 7C 87 78"
STOP_WORD = "01 06 C3 4F 04 3C 86 88"
HALF_SPEED = "01 06 C3 59 20 00 7C 5D"
BLOCK_RUN = "01 10 0A F9 00 02 04 04 7C 20 00 9B 09"


def serial_settings(port, **keys):
    line = {"port": port, "baud": 115_200, "parity": "none"}
    return Fc302Settings(driver="fc302", serial=line, max_speed_rpm=1500, **keys)


@pytest.fixture
def scripted(held):
    """A link to a line that gives the listed replies in turn. Returns it and what was heard."""

    def make(*replies, timeout_s=1.5):
        import tty

        ours, theirs = os.openpty()
        tty.setraw(theirs)
        heard = []

        def answer():
            for reply in replies:
                if select.select([ours], [], [], 30)[0]:
                    heard.append(os.read(ours, 256).hex(" ").upper())
                    os.write(ours, bytes.fromhex(reply))

        thread = threading.Thread(target=answer)
        thread.start()
        held.callback(os.close, ours)
        held.callback(os.close, theirs)
        held.callback(thread.join)
        link = ModbusLink(serial_settings(os.ttyname(theirs), reply_timeout_s=timeout_s))
        held.enter_context(closing(link)).open()
        return link, heard

    return make


def received(bench):
    return [frame.hex(" ").upper() for frame in bench.drive.received]


def test_frames_match_the_manuals_without_our_simulator(scripted):
    """Also the reports of register numbers sent as wire addresses (mbusd 87, JawcoldMonitor)."""
    replies = [
        "01 03 04 00 16 E3 60 52 EF",
        "01 03 02 0F 07 FC 76",
        HALF_SPEED,
        RUN_WORD,
        STOP_WORD,
    ]
    link, heard = scripted(*replies, "01 83 02 C0 F1")
    process = ProcessData(link)
    assert read_parameter(link, "3-03") == 1_500_000
    assert process.status_word() == 0x0F07
    process.send(RUN, 0x2000)
    process.halt(STOP)
    with pytest.raises(RefusedError, match="exception 2"):
        link.read(50_199, 1)
    assert heard == [READ_3_03, READ_STATUS, HALF_SPEED, RUN_WORD, STOP_WORD, READ_STATUS]


def test_the_whole_driver_sends_those_frames(on_drive):
    bench, drive = on_drive("serial")
    spin_up(drive, 750)
    assert {READ_3_03, READ_STATUS} <= set(received(bench))
    bench.drive.received.clear()
    drive.command("run", 750)
    drive.command("stop")
    assert received(bench)[:3] == [HALF_SPEED, RUN_WORD, STOP_WORD]
    bench.drive.registers.has_50000 = False
    drive.command("run", 750)
    assert received(bench)[-1] == BLOCK_RUN


@pytest.mark.parametrize(
    "reply",
    [RUN_WORD, HALF_SPEED],  # the right register with another value, and another register
)
def test_an_acknowledgement_of_something_else_is_no_success(scripted, reply):
    """As when a PLC reports success while the drive counts errors."""
    link, _ = scripted(reply)
    with pytest.raises(LostFrameError, match="another request"):
        ProcessData(link).halt(STOP)


def test_a_reply_of_the_wrong_width_is_no_value(scripted):
    """16 bits read as 32 gave github.com/tomm129/desktop-tutorial absurd voltages."""
    link, _ = scripted("01 03 02 0F 07 FC 76")
    with pytest.raises(LostFrameError):
        read_parameter(link, "3-03")


def test_a_late_reply_is_not_taken_for_the_next_one(on_drive):
    """pymodbus pull request 2636. Both parameters have one register, so only time tells."""
    bench, _ = on_drive("gateway")
    with closing(ModbusLink(bench.drive_settings)) as link:
        link.open()
        bench.inject("late_replies", 1.2)
        with pytest.raises(LostFrameError):
            read_parameter(link, "8-04")
        bench.clear("late_replies")
        assert read_parameter(link, "1-23") == 60


@pytest.mark.parametrize("link", ["tcp", "serial"])
def test_replies_that_stay_late_raise_and_never_give_a_reading(on_drive, link):
    bench, drive = on_drive(link, reply_timeout_s=0.1)
    bench.inject("late_replies", 0.25)
    for _ in range(3):
        with pytest.raises(DeviceError):
            drive.read()


def test_an_echoing_adapter_is_found_out_and_works(on_drive):
    """pymodbus issue 2592."""
    bench, drive = on_drive("serial")
    bench.inject("echo")
    drive.command("stop")
    spin_up(drive)
    hold(drive, "stop", 0, lambda reading: reading.speed_rpm == 0)
    bench.inject("cut_link")
    with pytest.raises(DeviceError):
        drive.command("stop")


def test_an_echo_with_no_drive_behind_it_is_no_drive(on_drive):
    bench, drive = on_drive("serial", reply_timeout_s=0.3)
    bench.inject("echo")
    bench.inject("cut_link")
    with pytest.raises(DeviceError, match=r"silent|no reply|garbled"):
        drive.inspect("stop")


def test_an_echoing_gateway_is_named(on_drive):
    bench, drive = on_drive("gateway")
    bench.inject("echo")
    with pytest.raises(DeviceSetupError, match="echo"):
        drive.read()


@pytest.mark.parametrize("link", ["tcp", "serial"])
def test_one_lost_frame_is_forgiven_but_never_resent_while_running(on_drive, link):
    bench, drive = on_drive(link, parameters={"8-03": 20}, reply_timeout_s=0.5)
    spin_up(drive)
    bench.inject("lost_replies")
    bench.drive.received.clear()
    drive.command("run", 900)
    bench.clear("lost_replies")
    assert len(bench.drive.received) == 1
    hold(drive, "run", 600, lambda reading: 590 < reading.speed_rpm < 600)


@pytest.mark.parametrize("fault", ["cut_link", "garbled_link", "lost_replies"])
@pytest.mark.parametrize("link", ["tcp", "serial"])
def test_a_second_lost_frame_raises_and_stop_is_the_next_frame(on_drive, link, fault):
    bench, drive = on_drive(link, reply_timeout_s=0.5)
    spin_up(drive)
    bench.inject(fault)
    with pytest.raises(DeviceError, match="check the cable"):
        drive.command("run", 900)
        drive.command("run", 900)
    bench.clear(fault)
    bench.drive.received.clear()
    drive.command("stop")
    assert "C3 4F 04 3C" in received(bench)[0]
    assert words(bench)[-1] == STOP


def test_opening_sends_nothing_and_a_stop_arrives_with_no_replies(on_drive):
    bench, drive = on_drive("serial", reply_timeout_s=0.1)
    bench.inject("lost_replies")
    with pytest.raises(DeviceError):
        drive.command("stop")
    wait_for(lambda: words(bench) == [STOP, STOP])
    assert " ".join(received(bench)) == f"{STOP_WORD} {STOP_WORD}"


def test_a_stop_reaches_an_option_card_after_a_reconnect_with_no_replies(on_drive):
    bench, drive = on_drive(reply_timeout_s=0.5)
    bench.drive.registers.has_50000 = False
    bench.inject("any_frame_feeds_timeout")
    spin_up(drive)
    bench.inject("lost_replies")
    drive.close()
    drive.open()
    with pytest.raises(DeviceError):
        drive.command("stop")
    assert words(bench)[-1] == STOP


def test_a_wrong_address_behind_a_gateway_is_named(on_drive):
    bench, _ = on_drive()
    with closing(Fc302Drive(bench.drive_settings.model_copy(update={"address": 7}))) as drive:
        drive.open()
        with pytest.raises(DeviceError, match=r"gateway cannot reach the drive.*address"):
            drive.inspect()


def test_a_link_that_cannot_open_says_why(tmp_path):
    closed_port = Fc302Settings(driver="fc302", tcp=f"127.0.0.1:{free_port()}", max_speed_rpm=1)
    for settings, cause in (
        (closed_port, "cannot connect"),
        (serial_settings(str(tmp_path / "ttyUSB9")), "No such file"),
    ):
        with closing(Fc302Drive(settings)) as drive, pytest.raises(DeviceError, match=cause):
            drive.open()
