"""`diagnose`: findings and their evidence, with no model."""

from pathlib import Path
from typing import Annotated, Any, Unpack

from pydantic import BaseModel, Field

from daq_service.errors import InputError
from daq_service.formats.readers.reading import open_recording, reader_notes
from daq_service.operations import arguments
from daq_service.operations.arguments import Input, PathName, ReadKeywords, as_path
from daq_service.operations.locating import RunLocator
from daq_service.processes.atomic_files import check_output
from daq_service.recording.run import Run
from daq_service.scoring.diagnosis import RecordingDiagnosis, WithTachometer, diagnose_recording
from daq_service.service.interface import ProgressBar, no_bar
from daq_service.settings.document import load_document
from daq_service.settings.yaml_tree import read_tree
from rigwatch_models.diagnostics.machine import Machine, machine_with_bearing
from rigwatch_models.monitor_kinds import TRAITS

PLOT_FORMATS = (".png", ".svg", ".pdf")
FAULTS = {
    "inner": "inner race",
    "outer": "outer race",
    "ball": "rolling element",
    "gear": "damaged tooth",
    "rotor": "rotor bar",
    "imbalance": "current imbalance",
}


class Diagnosis(arguments.JsonResult):
    def __init__(self, survey: RecordingDiagnosis) -> None:
        super().__init__(survey.summary())
        self._survey = survey

    @property
    def verdict(self) -> str:
        """What to say if there is no finding."""
        kinds = [kind for kind, traits in TRAITS.items() if "findings" in traits.tables]
        analysed = any(c["windows"].get(k, {}).get("ok") for c in self.channels for k in kinds)
        return "No finding." if analysed else "Nothing could be diagnosed."

    def __repr__(self) -> str:
        findings = list(map(finding_text, self.findings)) or [self.verdict]
        return "\n".join([*findings, *(f"note: {note}" for note in self.notes)])

    def plot(self, file: PathName, force: bool = False) -> None:
        """Draws the spectra behind the findings."""
        from daq_service.reports.diagnosis.plot import write_plot

        check_plot(as_path(file), force)
        if not self._survey.plotted_windows:
            raise InputError(f"{self.file}: no accelerometer has a usable window; leave out --plot")
        write_plot(self._survey, as_path(file))


def finding_text(found: dict[str, Any]) -> str:
    since = found["first_file"] or f"{found['first_s']:.1f} s"
    return (
        f"{found['channel']}: {FAULTS.get(found['fault'], found['fault'])} ({found['part']}), "
        f"strength {found['strength']:.1f}, "
        f"in {found['windows']} of {found['windows_judged']} windows from {since}"
    )


@arguments.job
def diagnose(
    file: Input,
    *,
    bearing: str | int | None = None,
    rig: PathName | None = None,
    tachometer: str | None = None,
    pulses_per_rev: Annotated[int, Field(ge=1, le=100_000)] = 1,
    plot: PathName | None = None,
    force: bool = False,
    data: PathName | None = None,
    progress: ProgressBar = no_bar,
    **options: Unpack[ReadKeywords],
) -> Diagnosis:
    """Names bearing, gear and motor faults in a file, a folder of snapshots or a run.

    `options` are `channel`, `rate`, `unit`, `scale` and `rpm`, as for `rigwatch diagnose`.
    """
    if plot:
        check_plot(as_path(plot), force)
    machine = machine_of(bearing, rig)
    # A file with only a `machine` section does not say where the runs are.
    rig_file = as_path(rig) if rig and "name" in read_tree(as_path(rig)).value() else None
    path = RunLocator(rig_file, as_path(data) if data else None).locate(as_path(file))
    if tachometer and (channels := arguments.as_tuple(options.get("channel"))):
        if tachometer.isdecimal():  # a number counts all of the file's channels
            whole = open_recording(path, arguments.read_options({**options, "channel": None}))
            tachometer = WithTachometer(whole, tachometer, pulses_per_rev).channel
        options["channel"] = (*channels, tachometer)
    recording = open_recording(path, arguments.read_options(options))
    if isinstance(recording, Run):
        machine = machine or recording.machine()
    read = WithTachometer(recording, tachometer, pulses_per_rev) if tachometer else recording
    with progress("Diagnosing", None) as advance:
        survey = diagnose_recording(read, machine, advance)
    survey.notes[:0] = reader_notes(recording)
    diagnosis = Diagnosis(survey)
    if plot:
        diagnosis.plot(plot, force)
    return diagnosis


def check_plot(plot: Path, force: bool) -> None:
    if plot.suffix.lower() not in PLOT_FORMATS:
        raise InputError(f"{plot}: not a picture's name; end it in {', '.join(PLOT_FORMATS)}")
    check_output(plot, force)


class _MachineSection(BaseModel):
    """The only section of a rig file that a diagnosis needs."""

    machine: Machine


def machine_of(bearing: str | int | None, rig: PathName | None) -> Machine | None:
    if bearing is not None and rig is not None:
        raise InputError("--bearing and --rig both describe the machine; give one")
    if rig is not None:
        return load_document(as_path(rig), _MachineSection).machine
    return None if bearing is None else machine_with_bearing(str(bearing))
