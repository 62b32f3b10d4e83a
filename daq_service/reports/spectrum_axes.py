"""Draws spectra for the run report and `diagnose --plot`, with the machine's lines marked."""

import numpy as np
from matplotlib.axes import Axes

from daq_service.reports.figures import COLOURS
from daq_service.reports.spectra import EnvelopeSpectrum, amplitude_curve
from rigwatch_drivers.block import Samples
from rigwatch_models.diagnostics.machine import ExpectedLine

MARKED_HARMONICS = {"outer": 8, "inner": 6, "ball": 6, "cage": 3, "mesh": 4, "shaft": 3}
MOST_NAMED_LINES = 15
SHOWN_DB = 110
_COLOUR = dict(zip(MARKED_HARMONICS, COLOURS, strict=False))
_INK, _GREY = "#333333", "#a9b2bb"


def draw_spectrum(
    axes: Axes,
    samples: Samples,
    rate_hz: float,
    unit: str | None,
    lines: list[ExpectedLine],
    earlier: Samples | None = None,
) -> None:
    """`earlier` is drawn in grey, behind `samples`."""
    for signal, colour in ((earlier, _GREY), (samples, _INK)):
        if signal is not None:
            hz, amplitudes = amplitude_curve(signal, rate_hz)
            axes.semilogx(hz, 20 * np.log10(amplitudes + 1e-30), color=colour, linewidth=0.7)
    axes.xaxis.set_major_formatter("{x:g}")
    axes.xaxis.set_minor_formatter("")
    axes.set_xlim(hz[0], rate_hz / 2)
    lowest_db, highest_db = axes.dataLim.intervaly
    axes.set_ylim(max(lowest_db, highest_db - SHOWN_DB), highest_db + 5)
    _mark(axes, [line for line in lines if line.kind in ("shaft", "mesh")], columns=2)
    axes.set(xlabel="Frequency (Hz)", ylabel=f"Amplitude (dB re 1 {unit or 'unit'})")


def draw_envelope(
    axes: Axes, envelope: EnvelopeSpectrum, earlier: EnvelopeSpectrum | None = None
) -> None:
    """`earlier` is drawn in grey, in the same band."""
    for each, colour in ((earlier, _GREY), (envelope, _INK)):
        if each:
            axes.plot(*each.curve(envelope.band_hz), color=colour, linewidth=0.7)
    _mark(axes, [line for line in envelope.lines if line.kind != "mesh"], columns=3)
    top_hz, top_depth = envelope.axis_tops()
    axes.set(xlim=(0, top_hz), ylim=(0, top_depth))
    axes.set(xlabel="Frequency at the mean speed (Hz)", ylabel="Modulation depth")
    axes.set_title("Envelope of {:.0f} to {:.0f} Hz".format(*envelope.band_hz))


def _mark(axes: Axes, lines: list[ExpectedLine], columns: int) -> None:
    """Like parts on one shaft share their lines, which are marked once."""
    names = {(line.kind, line.frequency_hz): line.name for line in lines}
    marks = [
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
            label=f"{name} {hz:.1f} Hz",
        )
        for (kind, hz), name in names.items()
    ]
    if named := marks[:MOST_NAMED_LINES]:
        axes.legend(
            handles=named,
            loc="upper center",
            bbox_to_anchor=(0.5, -0.22),
            ncols=columns,
            fontsize=7,
        )
