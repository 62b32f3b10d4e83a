"""A stretch of one channel, reduced to what a screen can show without losing a peak."""

import base64
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from rigwatch_drivers.block import Channel, Samples
from rigwatch_models.arrays import Reals
from rigwatch_models.bundles.bundle import Bundle
from rigwatch_models.bundles.front_ends import Extractor
from rigwatch_models.diagnostics.machine import Machine
from rigwatch_models.signal.spectra import envelope_spectrum, impulsive_band, spectrum

COLUMNS = 700  # about a plot's width in pixels
SPECTRUM_S = 1.0
FEWEST_FOR_SPECTRA = 64
ENVELOPE_HARMONICS = 4.5  # the envelope spectrum reaches past the fourth of each bearing line


@dataclass(frozen=True, slots=True)
class Curve:
    x: list[float]
    y: list[float]


@dataclass(frozen=True, slots=True)
class Mark:
    name: str
    frequency_hz: float
    kind: str


@dataclass(frozen=True, slots=True)
class WaveletImage:
    model: str
    bands: int
    columns: int
    pixels: str  # base64, a byte each, lowest band first; 0 is `low_db` and 255 is `high_db`
    low_db: float
    high_db: float
    top_hz: float
    seconds: float


@dataclass(frozen=True, slots=True)
class SignalView:
    channel: str
    unit: str | None
    speed_rpm: float | None
    waveform: Curve  # against seconds
    spectrum: Curve | None  # peak amplitude against hertz
    envelope: Curve | None
    envelope_band_hz: tuple[float, float] | None
    marks: list[Mark]
    image: WaveletImage | None


def signal_view(
    channel: Channel,
    samples: Samples,
    rate_hz: float,
    *,
    shown: slice,
    start_s: float = 0.0,
    speed_rpm: float | None,
    machine: Machine | None,
    image: WaveletImage | None = None,
) -> SignalView:
    """The waveform of `samples[shown]`, which begins at `start_s`, and the spectra of them all."""
    if speed_rpm is None and machine:
        speed_rpm = machine.speed_rpm
    lines = machine.lines(speed_rpm) if machine and speed_rpm and speed_rpm > 0 else []
    marks = [Mark(line.name, line.frequency_hz, line.kind) for line in lines]
    amplitudes = envelope = band_hz = None
    if len(samples) >= FEWEST_FOR_SPECTRA and np.isfinite(samples).all():
        hz, heights = spectrum(samples, rate_hz)
        amplitudes = _peaks(hz, heights, np.geomspace(2, len(hz), COLUMNS))
        if channel.kind == "accelerometer":
            band_hz = impulsive_band(samples, rate_hz)
            hz, heights = envelope_spectrum(samples, rate_hz, band_hz)
            rolling = [mark.frequency_hz for mark in marks if mark.kind != "mesh"]
            # In steps of 100 Hz, so that the axis does not creep with the measured speed.
            top_hz = 100 * np.ceil(ENVELOPE_HARMONICS * max(rolling, default=110) / 100)
            end = max(int(np.searchsorted(hz, top_hz)), 3)
            envelope = _peaks(hz, heights, np.linspace(2, end, COLUMNS))
    waveform = _outline(samples[shown], rate_hz, start_s)
    return SignalView(
        channel.name, channel.unit, speed_rpm, waveform, amplitudes, envelope, band_hz, marks, image
    )


def wavelet_image(
    bundles: Iterable[tuple[Bundle, int]], channel: Channel, samples: Samples, rate_hz: float
) -> WaveletImage | None:
    """The input of the first network that takes an image. Each comes with the channel's place."""
    for bundle, place in bundles:
        spec = bundle.spec
        if spec.front_end.kind != "wavelet-image":
            continue
        # Each input's image is its own affair, so this channel can stand in for the others.
        units = [channel.unit if at == place else each.unit for at, each in enumerate(spec.inputs)]
        extract = Extractor(spec, bundle.front_end, rate_hz, units)
        if len(samples) < extract.length:
            continue
        window = np.broadcast_to(samples[-extract.length :], (1, len(units), extract.length))
        planes = extract(window, np.full(1, np.nan)).reshape(bundle.front_end.shape)
        decibels = planes[place * len(spec.front_end.wavelets)] * (10 / np.log(10))
        if np.isfinite(decibels).all():
            high_db = float(np.ceil(decibels.max() / 10) * 10)
            low_db = high_db - 60
            pixels = (np.clip((decibels - low_db) / 60, 0, 1) * 255).astype(np.uint8)
            text = base64.b64encode(pixels.tobytes()).decode()
            axes = spec.sample_rate_hz / 2, spec.window / spec.sample_rate_hz
            return WaveletImage(
                bundle.id, len(pixels), len(pixels[0]), text, low_db, high_db, *axes
            )
    return None


def _outline(samples: Samples, rate_hz: float, start_s: float) -> Curve:
    """Each column's lowest and highest sample, where they lie."""
    at = np.arange(len(samples))
    if len(samples) > 2 * COLUMNS:
        width = -(-len(samples) // COLUMNS)
        columns = np.pad(samples, (0, -len(samples) % width), "edge").reshape(-1, width)
        extremes = np.stack([columns.argmin(axis=1), columns.argmax(axis=1)], axis=1)
        at = np.unique(extremes + at[::width, None])
    return Curve(np.round(start_s + at / rate_hz, 7).tolist(), _digits(samples[at]))


def _peaks(hz: Reals, heights: Reals, edges: Reals) -> Curve:
    """The highest bin between each two edges, at its own frequency."""
    bounds: NDArray[np.intp] = np.unique(edges.astype(np.intp))
    inside, starts = heights[bounds[0] : bounds[-1]], bounds[:-1] - bounds[0]
    is_top = inside == np.repeat(np.maximum.reduceat(inside, starts), np.diff(bounds))
    at = np.maximum.reduceat(is_top * np.arange(bounds[0], bounds[-1]), starts)
    return Curve(np.round(hz[at].astype(float), 3).tolist(), _digits(heights[at]))


def _digits(values: Reals) -> list[float]:
    """Four significant digits, which is a quarter of the JSON."""
    with np.errstate(all="ignore"):
        doubles = values.astype(np.float64)
        scale = 10 ** (3 - np.floor(np.log10(np.abs(doubles) + (doubles == 0))))
        return list((np.round(doubles * scale) / scale).tolist())
