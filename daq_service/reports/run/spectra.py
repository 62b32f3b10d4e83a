"""Spectra of a run's last steady second, over those of its first at the same speed and load."""

from bisect import bisect_right
from dataclasses import dataclass

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import NullFormatter

from daq_service.alarms.baselines import LOAD_REACH_PERCENT, SPEED_REACH
from daq_service.recording.run import Run
from daq_service.reports.figures import COLOURS, drawing, embed
from daq_service.store.history import Fields, History, Value
from daq_service.store.rollups import WITHHELD
from rigwatch_drivers.block import Samples, SourceInfo
from rigwatch_models.diagnostics.indicators import WINDOW_S
from rigwatch_models.diagnostics.machine import ExpectedLine, Machine
from rigwatch_models.signal.spectra import (
    envelope_spectrum,
    impulsive_band,
    spectrum,
)

MOST_CHANNELS = 8
DRAWN_POINTS = 900
_FEWEST_SAMPLES = 256
_STYLES = (("#98a2ad", "first"), (COLOURS[0], "last"))


@dataclass(frozen=True, slots=True)
class _Excerpt:
    at: Value
    time_ns: int
    samples: Samples  # (channels, n)


def spectra(run: Run, history: History, findings: list[Fields]) -> Fields:
    """Channels with a finding come first, then the other accelerometers."""
    suspect = {finding["channel"] for finding in findings}
    channels = sorted(
        (
            (info, index)
            for info in run.sources.values()
            for index, channel in enumerate(info.channels)
            if channel.kind != "tachometer"
        ),
        key=lambda at: (
            at[0].channels[at[1]].name not in suspect,
            at[0].channels[at[1]].kind != "accelerometer",
        ),
    )
    excerpts: dict[str, list[_Excerpt]] = {}
    figures = []
    for info, index in channels[:MOST_CHANNELS]:
        if info.name not in excerpts:
            excerpts[info.name] = _excerpts(run, history, info, info.channels[index].name)
        if shown := excerpts[info.name]:
            machine = run.machine(info.channels[index].name, shown[-1].at.first_sample)
            figures.append(
                {
                    "channel": info.channels[index].name,
                    "src": _draw(
                        shown,
                        info,
                        index,
                        machine,
                    ),
                    "excerpts": shown,
                }
            )
    return {"figures": figures, "left_out": len(channels) - len(figures)}


def _excerpts(run: Run, history: History, info: SourceInfo, channel: str) -> list[_Excerpt]:
    held = run.held(info.name)
    length = min(round(info.sample_rate_hz * WINDOW_S), max((b - a for a, b in held), default=0))
    if length < _FEWEST_SAMPLES:
        return []

    def on_disk(window: Value) -> bool:
        index = bisect_right(held, window.first_sample, key=lambda span: span[0]) - 1
        return index >= 0 and window.first_sample + length <= held[index][1]

    series = history.series(run_id=run.name, channel=channel, kind="indicators")
    steady = [w for each in series for w in history.sample(each["id"], WITHHELD) if on_disk(w)]
    steady = sorted([window for window in steady if window.step] or steady)
    if steady:
        first = next(window for window in steady if _alike(window, steady[-1]))
        chosen = sorted({first, steady[-1]})
    else:
        end = max(b for a, b in held if b - a >= length)
        chosen = [Value(end - length, None, None, None, 0)]
    found = []
    for window in chosen:
        blocks = list(run.blocks(info.name, window.first_sample, window.first_sample + length))
        if sum(block.samples.shape[1] for block in blocks) == length:
            samples = np.concatenate([block.samples for block in blocks], axis=1)
            found.append(_Excerpt(window, blocks[0].time_ns, samples))
    return found


def _alike(one: Value, other: Value) -> bool:
    speed_rpm = other.speed_rpm or 0
    return (
        abs((one.speed_rpm or 0) - speed_rpm) <= SPEED_REACH * abs(speed_rpm)
        and abs((one.load_percent or 0) - (other.load_percent or 0)) <= LOAD_REACH_PERCENT
    )


def _draw(excerpts: list[_Excerpt], info: SourceInfo, index: int, machine: Machine | None) -> str:
    channel, rate_hz = info.channels[index], info.sample_rate_hz
    signals = [np.nan_to_num(excerpt.samples[index], posinf=0, neginf=0) for excerpt in excerpts]
    speed_rpm = excerpts[-1].at.speed_rpm or (machine and machine.speed_rpm)
    vibration = channel.kind == "accelerometer"
    lines = machine.lines(speed_rpm) if machine and speed_rpm and vibration else []
    unit = channel.unit or "unit"
    with drawing(2.6 if vibration else 1.8) as figure:
        panels = figure.subplots(1, 2 if vibration else 1, squeeze=False)[0]
        _draw_spectrum(panels[0], signals, rate_hz, [ln for ln in lines if ln.kind == "mesh"])
        panels[0].set(title=f"{channel.name}: spectrum", ylabel=f"dB re 1 {unit}")
        if vibration:
            _draw_envelope(panels[1], signals, rate_hz, [ln for ln in lines if ln.kind != "mesh"])
            panels[1].set_ylabel(f"Amplitude ({unit})")
        for axes in panels:
            axes.set_xlabel("Frequency (Hz)")
        return embed(figure)


def _draw_spectrum(
    axes: Axes, signals: list[Samples], rate_hz: float, lines: list[ExpectedLine]
) -> None:
    for signal, (colour, label) in zip(signals, _STYLES[-len(signals) :], strict=True):
        hz, amplitude = spectrum(signal, rate_hz)
        # Each point is the highest of its neighbours, so that no line is lost.
        starts = np.unique(np.geomspace(4, len(hz) - 1, DRAWN_POINTS).astype(int))
        peaks = np.maximum.reduceat(amplitude, starts)
        decibels = 20 * np.log10(np.maximum(peaks, max(float(peaks.max()) * 1e-6, 1e-12)))
        axes.semilogx(hz[starts], decibels, color=colour, linewidth=0.7, label=label)
    axes.margins(x=0)
    axes.xaxis.set_major_formatter("{x:g}")
    axes.xaxis.set_minor_formatter(NullFormatter())
    if len(signals) > 1:
        axes.legend(loc="lower right", bbox_to_anchor=(1, 1), ncols=2, borderpad=0)
    _mark(axes, lines, rate_hz / 2, apart_hz=max((ln.frequency_hz for ln in lines), default=0) / 6)


def _draw_envelope(
    axes: Axes, signals: list[Samples], rate_hz: float, lines: list[ExpectedLine]
) -> None:
    band_hz = impulsive_band(signals[-1], rate_hz)
    top_hz = max(max((2.5 * line.frequency_hz for line in lines), default=500), 100)
    top_hz = min(top_hz, band_hz[1] - band_hz[0])
    for signal, (colour, _) in zip(signals, _STYLES[-len(signals) :], strict=True):
        hz, amplitude = envelope_spectrum(signal, rate_hz, band_hz)
        axes.plot(hz[hz <= top_hz], amplitude[hz <= top_hz], color=colour, linewidth=0.8)
    title = "Envelope spectrum of {:.0f} to {:.0f} Hz".format(*band_hz)
    axes.set(title=title, xlim=(0, top_hz), ylim=(0, None))
    _mark(axes, lines, top_hz, apart_hz=top_hz / 40)


def _mark(axes: Axes, lines: list[ExpectedLine], top_hz: float, apart_hz: float) -> None:
    """A line too near the one before gets no name, which could not be read."""
    named_hz = -top_hz
    if lines:  # the names go above the curve
        bottom, top = axes.get_ylim()
        axes.set_ylim(bottom, top + 0.7 * (top - bottom))
    for line in sorted(lines, key=lambda line: line.frequency_hz):
        if line.frequency_hz < top_hz:
            axes.axvline(line.frequency_hz, color=COLOURS[1], linestyle=":", linewidth=0.8)
            if line.frequency_hz - named_hz > apart_hz:
                named_hz = line.frequency_hz
                axes.annotate(
                    line.name,
                    (named_hz, 1),
                    (1.5, -1),
                    xycoords=axes.get_xaxis_transform(),
                    textcoords="offset points",
                    rotation=90,
                    va="top",
                    fontsize=6.5,
                    color=COLOURS[1],
                    in_layout=False,
                )
