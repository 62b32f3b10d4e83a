"""The spectra behind a diagnosis, with the lines that the machine should show."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes

from daq_service.recording.shaft_motion import observed_blocks
from daq_service.reports.figures import COLOURS, drawing
from daq_service.scoring.diagnosis import RecordingDiagnosis, plot_rank
from daq_service.scoring.jobs import monitor_for
from daq_service.scoring.results import Row
from daq_service.scoring.slicing import Slicer, WindowContext
from daq_service.scoring.tasks import MonitorSpec
from rigwatch_drivers.block import Samples
from rigwatch_models.diagnostics.bearings import LABELS
from rigwatch_models.diagnostics.diagnosis import Diagnosis
from rigwatch_models.diagnostics.machine import ExpectedLine, Machine
from rigwatch_models.diagnostics.vibration import Analysis
from rigwatch_models.monitor import Result
from rigwatch_models.signal.spectra import envelope_spectrum, impulsive_band, spectrum

MAX_CHANNELS = 8
MARKED_HARMONICS = {"shaft": 3, "mesh": 4, "outer": 8, "inner": 6, "ball": 6, "cage": 3}
_INK = "#333333"
_COLOUR = dict(zip(("outer", "inner", "ball", "cage", "mesh", "shaft"), COLOURS, strict=False))


@dataclass(frozen=True, slots=True)
class PlottedWindow:
    monitor_spec: MonitorSpec
    context: WindowContext
    samples: Samples  # (inputs, length)
    result: Result


def _read_again(survey: RecordingDiagnosis, row: Row) -> PlottedWindow:
    task = survey.watched[row.channel, row.kind].task
    monitor, first = monitor_for(task.monitor_spec), row.first_sample
    slicer = Slicer(task, monitor.length, monitor.hop, first, first + 1)
    for block in observed_blocks(survey.recording, task.source, first, first + monitor.length):
        slicer.feed(block)
    batch = slicer.take()
    samples = batch.samples[task.names.index(row.channel)]
    return PlottedWindow(task.monitor_spec, batch.contexts[0], samples, row.result)


def _mark(axes: Axes, lines: list[ExpectedLine]) -> None:
    seen = set()
    for _, hz, _, kind in lines:
        if (kind, hz) not in seen:
            axes.vlines(
                hz * np.arange(1, MARKED_HARMONICS[kind] + 1),
                0,
                1,
                transform=axes.get_xaxis_transform(),
                colors=_COLOUR[kind],
                linestyles="dashed",
                linewidths=0.9,
                alpha=0.6,
                zorder=1,
                label=f"{LABELS.get(kind, kind)} {hz:.1f} Hz",
            )
            seen.add((kind, hz))
    if seen:
        axes.legend(loc="upper center", bbox_to_anchor=(0.5, -0.2), ncols=3, fontsize=8)


def _signal(axes: Axes, plotted_window: PlottedWindow, lines: list[ExpectedLine]) -> None:
    hz, amplitudes = spectrum(plotted_window.samples[0], plotted_window.monitor_spec.sample_rate_hz)
    levels = 20 * np.log10(amplitudes[1:] + 1e-30)
    axes.semilogx(hz[1:], levels, color=_INK, linewidth=0.5)
    _mark(axes, [line for line in lines if line.kind in ("shaft", "mesh")])
    axes.xaxis.set_major_formatter("{x:g}")
    axes.xaxis.set_minor_formatter("")
    axes.set_xlim(hz[2], hz[-1])
    axes.set_ylim(max(np.percentile(levels, 10), levels.max() - 110), levels.max() + 5)
    unit = plotted_window.monitor_spec.sensors[0].unit or "unit"
    axes.set(xlabel="Frequency (Hz)", ylabel=f"Amplitude (dB re 1 {unit})")


def _envelope(axes: Axes, analysis: Analysis, lines: list[ExpectedLine]) -> None:
    found, band = analysis.envelopes, analysis.band
    hz = np.arange(found.depths.shape[1]) * found.step * analysis.order_hz
    axes.plot(hz, found.depths[band], color=_INK, linewidth=0.7)
    _mark(axes, [line for line in lines if line.kind != "mesh"])
    evidence = np.array(
        [line.frequency_hz for f in analysis.result.findings for line in f.evidence]
    )
    if len(evidence):
        depths = found.depth(np.full(len(evidence), band), evidence / analysis.order_hz)
        axes.plot(evidence, depths, "o", color="#c00000", fillstyle="none")
    # A fixed least height, so that noise does not fill the picture and look like lines.
    axes.set(xlim=(0, hz[-1]), ylim=(0, max(0.5, 1.1 * found.depths[band, 8:].max())))
    axes.set(
        xlabel="Frequency at the mean speed (Hz); circles: evidence", ylabel="Modulation depth"
    )


def _channel(left: Axes, right: Axes, name: str, plotted_window: PlottedWindow) -> None:
    monitor_spec, context = plotted_window.monitor_spec, plotted_window.context
    machine, rate_hz = monitor_spec.machine or Machine(), monitor_spec.sample_rate_hz
    stated_rpm = context.conditions.speed_rpm or machine.speed_rpm
    rpm = plotted_window.result.indicators.get("shaft_rpm", stated_rpm)
    lines = machine.lines(rpm) if rpm else []
    _signal(left, plotted_window, lines)
    speed = f", {rpm:.0f} rpm" if rpm else ""
    left.set_title(f"{name}, from {context.first_sample / rate_hz:.1f} s{speed}")
    analysis = None
    if monitor_spec.traits.judges_parts:
        speeds = np.array(context.speed_track_rpm or [stated_rpm or np.nan] * 2)
        monitor = Diagnosis(rate_hz, monitor_spec.sensors, machine, monitor_spec.lowest_rpm)
        analysis = monitor.analyse(plotted_window.samples, speeds)
    if isinstance(analysis, Analysis):
        _envelope(right, analysis, lines)
        low, high = analysis.envelopes.bands_hz[analysis.band]
        findings = (f"{finding.fault} ({finding.part})" for finding in analysis.result.findings)
        verdict = ", ".join(findings) or "no finding"
    else:
        low, high = impulsive_band(plotted_window.samples[0], rate_hz)
        right.plot(
            *envelope_spectrum(plotted_window.samples[0], rate_hz, (low, high)), color=_INK, lw=0.7
        )
        _mark(right, lines)
        right.set(xlim=(0, min(high - low, 1000)), xlabel="Frequency (Hz)", ylabel="Amplitude")
        verdict = "no fault was sought"
    left.axvspan(low, high, color="#000000", alpha=0.07, linewidth=0)
    right.set_title(f"Envelope of {low:.0f} to {high:.0f} Hz: {verdict}")


def write_plot(survey: RecordingDiagnosis, out: Path) -> None:
    """A row for each accelerometer's most telling window, strongest findings first."""
    ranked = sorted(survey.plotted_windows.values(), key=plot_rank, reverse=True)
    shown = ranked[:MAX_CHANNELS]
    with drawing(0.4 + 3.4 * len(shown), 13.0) as figure:
        rows = figure.subplots(len(shown), 2, squeeze=False, width_ratios=(2, 3))
        for (left, right), row in zip(rows, shown, strict=True):
            _channel(left, right, row.channel, _read_again(survey, row))
        some = f" ({len(shown)} of {len(ranked)} channels)" if len(ranked) > len(shown) else ""
        figure.suptitle(f"{survey.recording.name}{some}")
        figure.savefig(out, dpi=120)
