"""The manual's table, as far as it has targets."""

import pytest

from benchmarks import diagnosis
from daq_service.formats.readers.reading import ReadOptions, open_recording
from rigwatch_drivers.block import Channel
from rigwatch_models.signal.sensor_checks import sensor_faults


def missed(rows):
    assert any(row.met for row in rows)
    return [row for row in rows if row.met is not None and not row.met]


@pytest.mark.parametrize("speed_error", diagnosis.SPEED_ERRORS)
def test_race_faults_are_named_and_nothing_else_is(datasets, speed_error):
    assert not missed(diagnosis.seeded_faults(datasets, speed_error))


@pytest.mark.parametrize(
    "measure",
    [diagnosis.run_to_failure, diagnosis.gearbox, diagnosis.new_bearings, diagnosis.winding_faults],
)
def test_the_other_recordings(datasets, measure):
    assert not missed(measure(datasets))


def test_closed_forms_and_noise():
    assert not missed([*diagnosis.closed_forms(), *diagnosis.false_alarms(300)])


@pytest.mark.parametrize(
    ("file", "rate_hz"),
    [
        ("cwru/236.mat", 12_000),  # four clipped samples
        ("hit_sm_mfs/Normal_600.mat", 51_200),  # a noise floor with an offset
        ("hit_sm_mfs/OR8_600.mat", 51_200),  # hard strikes
        ("ims_test2/2004.02.19.05.02.39.gz", 20_480),  # touches the rail
        ("ims_test2/2004.02.19.06.22.39.gz", 20_480),  # at rest: three or four distinct values
    ],
)
def test_no_real_sensor_is_called_faulty(datasets, file, rate_hz):
    recording = open_recording(datasets / file, ReadOptions(rate_hz=rate_hz))
    for block in recording.blocks():
        for size in (256, 1024, block.samples.shape[1]):
            whole = block.samples[:, : block.samples.shape[1] // size * size]
            windows = whole.reshape(-1, size)
            assert not sensor_faults(windows, Channel("", "accelerometer", None), rate_hz).any()
