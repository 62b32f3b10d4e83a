"""The NI drivers, through the unmodified nidaqmx package, against the simulated server."""

import subprocess
import sys
from contextlib import closing

import nidaqmx
import numpy as np
import pytest
from nidaqmx.constants import Coupling, TerminalConfiguration
from nidaqmx.stream_readers import AnalogMultiChannelReader

from daq_service.simulators.bench import CHANNELS, Bench
from rigwatch_drivers.errors import DeviceError, DeviceSetupError
from rigwatch_drivers.ni.connection import Connection
from rigwatch_drivers.ni.load import NiLoad
from rigwatch_drivers.ni.source import NidaqmxSource
from rigwatch_simulators.sensors import COUNTER_PERIOD
from tests.harness import wait_for


def voltages(*inputs, **keys):
    return {f"v{k}": {"type": "voltage", "input": name, **keys} for k, name in enumerate(inputs)}


def take(source, blocks):
    return np.hstack([source.read() for _ in range(blocks)])


def assert_counts_up(samples):
    numbers = samples * COUNTER_PERIOD
    np.testing.assert_array_equal(
        numbers, [numbers[0, 0] + np.arange(len(numbers[0]))] * len(numbers)
    )


def only_task(bench):
    (task,) = bench.ni.tasks.values()
    return task


def read_until_it_fails(source):
    with pytest.raises(DeviceError) as failure:
        take(source, 10)
    assert not isinstance(failure.value, DeviceSetupError)
    return str(failure.value)


def test_delivers_each_sensor_in_its_unit(on_source):
    channels = CHANNELS | {"gearbox_z": CHANNELS["gearbox_z"] | {"sensitivity_mv_per_g": 102.3}}
    bench, source = on_source(channels=channels)
    bench.set_parameter("8-04", 0)
    bench.drive.registers.answer(bytes.fromhex("10 0AF9 0002 04 047C 2666"))
    wait_for(lambda: bench.plant.steady)
    info = source.open()
    assert info.simulated
    assert [(c.unit, round(c.full_scale, 2), c.pulses_per_rev) for c in info.channels] == [
        ("g", 48.88, None),
        ("A", 60, None),
        ("V", 10, 1),
    ]
    take(source, 3)
    vibration, current, pulses = take(source, 4)
    assert vibration.dtype == np.float32
    assert 0.2 < vibration.std() < 0.35
    assert current.std() == pytest.approx(2.86, rel=0.02)
    assert np.count_nonzero(np.diff(pulses > 2)) in (11, 12)


@pytest.mark.parametrize(("wanted", "given"), [(50_000, 51_200), (100, 51_200 / 31)])
def test_uses_the_rate_read_back(on_source, wanted, given):
    """nidaqmx-python issue 432: a delta-sigma module gave ten times the samples asked for."""
    _, source = on_source(sample_rate_hz=wanted)
    assert source.open().sample_rate_hz == pytest.approx(given)
    assert source.read().shape == (3, round(given / 10))


def test_leaves_no_input_to_the_devices_defaults(on_source):
    hall = {"type": "current", "input": "cDAQ1Mod1/ai1", "amps_per_volt": 6}
    bench, source = on_source(channels={"a": CHANNELS["gearbox_z"], "i": hall}, settle_s=None)
    info = source.open()
    task = only_task(bench)
    assert [(each.coupling, each.excitation_a) for each in task.inputs] == [
        (Coupling.AC.value, 0.002),
        (Coupling.DC.value, 0),
    ]
    assert (task.continuous, info.settle_s, info.channels[1].full_scale) == (True, 5, 30)


def test_two_devices_run_at_once_each_on_its_own_clock():
    """nidaqmx-python issue 590: two clocks slide apart, so no rate is shared or assumed."""
    usb = voltages("Dev1/ai0") | {
        "pair": {**voltages("Dev1/ai1")["v0"], "terminal": "differential"}
    }
    sources = {
        "chassis": {"sample_rate_hz": 51_200},
        "usb": {"sample_rate_hz": 51_200, "channels": usb},
    }
    with (
        Bench(sources) as bench,
        closing(NidaqmxSource("chassis", bench.source_settings())) as chassis,
        closing(NidaqmxSource("usb", bench.source_settings("usb"))) as other,
    ):
        assert (chassis.open().sample_rate_hz, other.open().sample_rate_hz) == (51_200, 20e6 / 390)
        assert (chassis.read().shape, other.read().shape) == ((3, 5120), (2, 5128))
        terminals = [each.terminal for each in bench.ni.tasks["rigwatch_usb_Dev1"].inputs]
        assert terminals == [TerminalConfiguration.RSE.value, TerminalConfiguration.DIFF.value]


def test_short_reads_lose_and_mix_up_nothing(on_source):
    """nidaqmx-python issue 528: a short read packs the channels at the front of the array."""
    bench, source = on_source(channels=voltages("Dev1/ai0", "Dev1/ai1", "Dev1/ai2"))
    bench.inject("counter")
    source.open()
    whole = source.read()
    bench.inject("ni_short_reads")
    short = [source.read(), source.read()]
    bench.clear("ni_short_reads")
    assert all(block.shape[1] < whole.shape[1] for block in short)
    assert_counts_up(np.hstack([whole, *short, source.read()]))


def test_reads_ten_times_a_second_from_a_deep_buffer(on_source):
    """Issues 615 and 106: thousands of small reads a second, and a buffer of 2048 samples."""
    inputs = [f"cDAQ1Mod{module}/ai{k}" for module in (1, 2) for k in range(4)]
    bench, source = on_source(channels=voltages(*inputs), sample_rate_hz=50_000)
    bench.inject("counter")
    source.open()
    samples = take(source, 5)
    task = only_task(bench)
    assert (task.reads, samples.shape, task.buffer_size) == (5, (8, 25_000), 20 * 50_000)
    assert_counts_up(samples)


def test_a_block_may_exceed_grpcs_default_message_size(on_source):
    inputs = [f"cDAQ1Mod{module}/ai{k}" for module in range(1, 15) for k in range(4)]
    _, source = on_source(channels=voltages(*inputs), sample_rate_hz=100_000)
    source.open()
    assert source.read().size * 8 > 4 * 2**20


@pytest.mark.parametrize(
    ("fault", "value", "cause"),
    [
        ("ni_overrun", None, "-200279"),
        ("ni_unplugged", "cDAQ1", "-201390"),
        ("ni_reserved", None, "-201390"),
        ("ni_error", -50405, "replug"),  # nidaqmx-python issue 893
        ("ni_error", -200361, "buffer overflowed"),
        ("ni_error", -201389, "reset the chassis"),
        ("ni_error", -200220, "no such device"),  # it worked before, so it may come back
        ("ni_error", -299999, "-299999"),
        ("ni_no_samples", None, "stopped delivering"),  # nidaqmx-python issue 931
        ("ni_stall", None, "does not answer"),
    ],
)
def test_a_failure_ends_the_stretch_and_the_source_can_be_rebuilt(on_source, fault, value, cause):
    bench, source = on_source()
    info = source.open()
    source.read()
    bench.inject(fault, value)
    assert cause in read_until_it_fails(source)
    source.close()
    bench.clear(fault)
    try:
        reopened, samples = source.open(), source.read()
    except DeviceError as error:
        # The ClearTask that a stall held up may yet hit the new task. The reader then opens again.
        assert (fault, type(error)) == ("ni_stall", DeviceError)
        source.close()
        reopened, samples = source.open(), source.read()
    assert (reopened, samples.shape) == (info, (3, 1280))
    assert (len(bench.ni.tasks), bench.ni.overrides) == (1, 0)


def test_a_replugged_usb_device_gets_new_objects_throughout(on_source):
    """nidaqmx-python issue 818."""
    bench, source = on_source(channels=voltages("Dev1/ai0"))
    source.open()
    before = only_task(bench)
    bench.inject("ni_unplugged", "Dev1")
    assert "-88709" in read_until_it_fails(source)
    with pytest.raises(DeviceError, match=r"reconnect it.*-201003"):
        source.open()
    bench.clear("ni_unplugged")
    source.open()
    assert source.read().size and only_task(bench) is not before


def test_a_slow_reader_gets_an_overrun_and_no_silent_gap(on_source):
    bench, source = on_source(buffer_s=2)
    source.open()
    wait_for(lambda: only_task(bench).acquired > only_task(bench).buffer_size)
    assert "buffer_s" in read_until_it_fails(source)


def test_a_chassis_held_elsewhere_is_never_seized(on_source):
    bench, source = on_source()
    bench.inject("ni_reserved")
    with pytest.raises(DeviceError, match=r"another computer has reserved.*-201420"):
        source.open()
    assert (bench.ni.overrides, bench.ni.tasks) == (0, {})


def test_a_dead_clients_task_is_cleared_but_a_strangers_is_not(on_source, held):
    bench, source = on_source()
    dead = held.enter_context(closing(NidaqmxSource("chassis", bench.source_settings())))
    dead.open()
    source.open()
    assert source.read().shape == (3, 1280)
    stranger = held.enter_context(closing(NidaqmxSource("other", bench.source_settings())))
    with pytest.raises(DeviceError, match=r"another task holds.*-50103"):
        stranger.open()
    assert source.read().shape == (3, 1280)


def test_samples_that_another_client_takes_are_not_lost_silently(on_source):
    bench, source = on_source()
    source.open()
    with closing(Connection(bench.source_settings())) as connection:
        task = nidaqmx.Task(only_task(bench).name, grpc_options=connection._options())
        AnalogMultiChannelReader(task.in_stream).read_many_sample(np.empty((3, 10)), 10)
    assert "another client reads" in read_until_it_fails(source)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"sample_rate_hz": 60_000}, "Maximum Value: 51200"),
        ({"sample_rate_hz": 250_000, "channels": voltages("Dev1/ai0", "Dev1/ai1")}, "most 200000"),
        ({"channels": voltages("cDAQ1Mod2/ai7")}, "doctor"),
        ({"channels": voltages("cDAQ9Mod1/ai0")}, "doctor"),
        ({"channels": voltages("cDAQ1Mod1/ai0", range_v=10)}, "AI_Max"),
        ({"channels": voltages("cDAQ1Mod2/ai0", terminal="rse")}, "AI_TermCfg"),
        ({"channels": voltages("cDAQ1Mod2/ai0", "Dev1/ai0")}, "source of its own"),
    ],
)
def test_what_the_device_cannot_do_is_a_setup_error(on_source, change, cause):
    bench, _ = on_source()
    bench.sections["sources"]["chassis"] |= change
    with pytest.raises(DeviceSetupError, match=cause):
        NidaqmxSource("chassis", bench.source_settings()).open()
    assert bench.ni.tasks == {}


def test_hall_offsets_are_zeroed_only_at_rest_and_outlast_a_rebuild(on_source):
    resting = False
    _, source = on_source(at_rest=lambda: resting)
    source.open()
    assert take(source, 4)[1].mean() == pytest.approx(0.24, abs=0.005)
    resting = True
    take(source, 3)
    resting = False
    source.open()
    assert source.read()[1].mean() == pytest.approx(0, abs=0.005)


def test_a_flowing_current_is_never_taken_for_an_offset(on_source):
    bench, source = on_source(at_rest=lambda: True)
    bench.set_parameter("8-04", 0)
    bench.drive.registers.answer(bytes.fromhex("10 0AF9 0002 04 047C 0400"))  # 3.1 Hz
    wait_for(lambda: bench.plant.steady)
    source.open()
    current = take(source, 8)[1, -round(12_800 / 3.125) :]
    assert current.mean() == pytest.approx(0.24, abs=0.02)


def test_the_brake_is_safe_on_opening_and_closing_and_stays_in_range():
    backwards = {"volts_at_0_percent": 8, "volts_at_100_percent": 2, "safe_volts": 9}
    with Bench(sources={}, load=backwards) as bench, closing(NiLoad(bench.load_settings)) as load:
        assert load.open() is True
        assert bench.brake_volts == 9
        load.set(25)
        assert bench.brake_volts == 6.5
        for load_percent in (-1, 101, float("nan")):
            with pytest.raises(DeviceError, match="0 to 100"):
                load.set(load_percent)
        bench.inject("ni_unplugged")
        with pytest.raises(DeviceError, match="Dev1/ao0"):
            load.release()
        load.close()
        assert bench.brake_volts == 6.5  # the hazard that the manual warns of
        bench.clear("ni_unplugged")
        load.open()
        load.set(100)
        load.close()
        assert (bench.brake_volts, bench.ni.tasks) == (9, {})


def test_without_nis_driver_the_remedy_is_grpc(on_source):
    bench, _ = on_source()
    local = bench.source_settings().model_copy(update={"grpc": None})
    try:
        nidaqmx.system.System.local().driver_version  # noqa: B018
    except nidaqmx.errors.DaqNotFoundError:
        with pytest.raises(DeviceSetupError, match=r"not installed.*grpc"):
            NidaqmxSource("chassis", local).open()
    else:
        pytest.skip("NI-DAQmx is installed here, and a test must not touch real devices")


def test_acquiring_neither_forks_nor_registers_callbacks():
    """nidaqmx-python issues 161 (a crash on fork or subprocess) and 637 (blue screen, callbacks).

    The simulated server has no call for registering one, so that would fail too.
    """
    script = """if True:
        import sys
        from rigwatch_drivers.ni.source import NidaqmxSource
        from daq_service.simulators.bench import Bench
        events = []
        sys.addaudithook(lambda event, _: events.append(event))
        with Bench() as bench:
            source = NidaqmxSource("chassis", bench.source_settings())
            source.open()
            events.clear()
            for _ in range(3):
                source.read(), source.close(), source.open()
            source.close()
        print({"os.fork", "os.posix_spawn", "os.system", "subprocess.Popen"} & set(events))
    """
    done = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=True
    )
    assert done.stdout == "set()\n"
