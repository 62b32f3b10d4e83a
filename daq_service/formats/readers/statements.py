"""What a file's attributes and single values state about its channels: rate, unit and scale.

A channel's own statements count first, then those of each group around it. One that is recognised
but not understood gives a note, and nothing is assumed from it.
"""

import math
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime

import numpy as np

from daq_service.formats.delimited.cells import decimal_mark, is_unit, plain_name, to_number
from daq_service.formats.delimited.units import hertz_in, seconds_in, size_in
from daq_service.formats.readers.tracks import FileContents, Stated, Track, Values

# Each pattern is matched against a name in lower case, without spaces or underscores.
_KINDS = {
    "rate": r"fs|sr|fsamp|srate|(sampl(e|ing)|samp|scan|acquisition)(rate|freq|frequency)"
    r"|abtast(rate|frequenz)",
    "interval": r"dt|delta[tx]|wfincrement|(x|t|time)(inc|incr|increment)|increment|tinterval"
    r"|timestep|sampl(e|ing)(interval|period)",
    "vague rate": r"rate",  # it may be a shaft's
    "unit": r"(y|eng|engineering|physical|vertical)?units?|unitstring|einheit",
    "time unit": r"(horizontal|time|x|xaxis)units?",
    "scale": r"y?scale|(scale|scaling|conversion)factor|scaling|slope|multiplier",
    "offset": r"(add|y)?offset|intercept",
    # An oscilloscope's counts become (count - reference) * step + origin.
    "step": r"y(inc|incr|increment|mult|multiplier)",
    "origin": r"y(org|orig|origin|zero)",
    "reference": r"y(ref|reference|off)",
    # These do not say whether to multiply or to divide, nor whether that has been done.
    "calibration": r"gain|sensitivity|cal(ibration)?(factor)?|factor|lsb|(volts|g)per(count|bit)",
    "missing": r"fillvalue|missingvalue",
    "start": r"start(date)?time",
    "speed": r"(shaft|motor|rotation(al)?)?speed",
    "names": r"(channel|column)?names|channels|columns",
}
_PATTERNS = {kind: re.compile(pattern) for kind, pattern in _KINDS.items()}
_SCALING = ("scale", "offset", "step", "origin", "reference")
_COUNTS = re.compile(r"(adc ?)?(counts?|lsb|bits?|digits?|raw)|1|-", re.IGNORECASE)
_NAME_AND_UNIT = re.compile(r"(.+?)\s*(?:[(\[](.+)[)\]]|[ _]in[ _](.+)| / (.+))")
_NUMBER_AND_UNIT = re.compile(r"([-+]?[.,]?\d[\d.,']*(?:[eE][-+]?\d+)?)[\s,]*(\D.*|1/.*)?")


@dataclass(frozen=True, slots=True)
class Statement:
    name: str
    value: Stated
    unit: str = ""

    def __str__(self) -> str:
        shown = f"{self.value:g}" if isinstance(self.value, float) else str(self.value)[:60]
        return f"{self.name} = {shown} {self.unit}".strip()

    @property
    def number(self) -> float | None:
        value = self.value
        return float(value) if isinstance(value, int | float) and math.isfinite(value) else None


Statements = dict[str, list[Statement]]  # by kind


@dataclass(frozen=True, slots=True)
class StatedRates:
    rates: frozenset[float] = frozenset()
    doubt: str | None = None

    def __bool__(self) -> bool:
        return bool(self.rates or self.doubt)


def rate_from_interval(interval_s: object, tolerance: float = 1e-12) -> float | None:
    """The roundest rate within the relative `tolerance`: 1.52588e-05 s stands for 65536 Hz."""
    if not isinstance(interval_s, int | float | np.number) or not 1e-12 < interval_s < math.inf:
        return None
    exact = 1 / float(interval_s)
    roundings = (float(f"{exact:.{digits}g}") for digits in range(1, 18))
    return next(rate for rate in roundings if abs(rate - exact) <= tolerance * exact)


def _squeezed(name: str) -> str:
    return re.sub(r"[_.-]", "", plain_name(name))


def kind_of(name: str) -> tuple[str, str] | None:
    """What a value of this name states, and the unit in the name: `fs_kHz`, `dt (ms)`."""
    splits = [(name, "")]
    if match := _NAME_AND_UNIT.fullmatch(name):
        splits.append((match[1], match[2] or match[3] or match[4]))
    for bare, unit in splits:
        for kind, pattern in _PATTERNS.items():
            if pattern.fullmatch(_squeezed(bare)):
                return kind, unit
    for at in range(2, min(len(name), 24)):
        bare, unit = _squeezed(name[:at]), name[at:].strip("_ ")
        for kind, size in (("rate", hertz_in), ("vague rate", hertz_in), ("interval", seconds_in)):
            if _PATTERNS[kind].fullmatch(bare) and size(unit):
                return kind, unit
    return None


def may_be_thousands(number: str, unit: str) -> bool:
    """A rate of 12.800 Hz is most likely 12800 Hz, and one of 12.800 kHz is not in doubt."""
    return bool(re.fullmatch(r"[1-9]\d{0,2}[.,]\d{3}", number)) and hertz_in(unit or "Hz") == 1


def _statements(values: Mapping[str, Stated]) -> Statements:
    found: Statements = {}
    squeezed = {_squeezed(name): value for name, value in values.items()}
    for name, value in values.items():
        if value == "" or not (known := kind_of(name)):
            continue
        kind, unit = known
        beside = (squeezed.get(_squeezed(name) + ending) for ending in ("unit", "units"))
        unit = next((each for each in beside if each and isinstance(each, str)), unit)
        textual = kind in ("unit", "time unit", "start", "names")
        if isinstance(value, str) and not textual and (match := _NUMBER_AND_UNIT.fullmatch(value)):
            unclear = kind == "rate" and may_be_thousands(match[1], match[2] or unit)
            with suppress(ValueError):  # 25,600 may be either, so it stays text
                number = to_number(match[1], decimal_mark([match[1]], None))
                if number is not None and not unclear:
                    value, unit = number, (match[2] or unit).strip("()[] ")
        found.setdefault(kind, []).append(Statement(name, value, unit))
    return found


def _rates(stated: Statements) -> StatedRates:
    rates, doubt = set(), None
    for kind in ("rate", "interval") if stated.keys() & {"rate", "interval"} else ("vague rate",):
        for each in stated.get(kind, []):
            if kind == "interval" and not each.unit and each.name[0] in "xX":
                axis = (s.value for s in stated.get("time unit", []) if s.name[0] in "xX")
                each = replace(each, unit=str(next(axis, "")))
            size = (
                seconds_in(each.unit or "s") if kind == "interval" else hertz_in(each.unit or "Hz")
            )
            if each.number is None or not size:
                doubt = doubt if kind == "vague rate" else f"{each} is not understood"
            elif each.number > 0:
                value = float(f"{each.number * size:.15g}") if size != 1 else each.number
                rates.add(rate_from_interval(value, 1e-7) if kind == "interval" else value)
    return StatedRates(frozenset(filter(None, rates)), doubt)


def _without_channel(key: str, channel: str) -> str | None:
    """What `acc_fs`, `fs_acc`, `fsAcc` or `fs_acc_kHz` is called without the channel's name."""
    if key.casefold().startswith((f"{channel}_", f"{channel} ")):
        return key[len(channel) + 1 :]
    if channel not in key.casefold() or kind_of(key):
        return None
    for words in (key, re.sub(r"(?<=[a-z\d])(?=[A-Z][a-z])", "_", key)):
        rest, found = re.subn(rf"(?i)(^|[_ ]){re.escape(channel)}(?=$|[_ ])", "", words, count=1)
        if found:
            return rest.strip("_ ")
    return None


def _has_whole_numbers(track: Track) -> bool:
    head = track.read(0, min(track.length, 1000))
    return bool(np.all(head == head.round()))


def _with_counts_scaled(track: Track, stated: Statements) -> Statements:
    """Turns a step, an origin and a reference into a scale and an offset.

    Oscilloscopes also write them beside samples that are already in volts.
    """
    step, origin, reference = (stated.get(kind, []) for kind in ("step", "origin", "reference"))
    if not (every := step + origin + reference):
        return stated
    usable = (
        len(step) == 1
        and max(len(origin), len(reference)) <= 1
        and all(each.number is not None and each.unit in ("", track.unit) for each in every)
        and step[0].number
        and not stated.keys() & {"scale", "offset"}
        and _has_whole_numbers(track)
    )
    if not usable:
        unclear = [each for each in every if each.number != 0 or each in step]
        return stated | {"calibration": stated.get("calibration", []) + unclear}
    factor, zero, level = (sum(e.number or 0.0 for e in each) for each in (step, origin, reference))
    offset = Statement("offset", zero - level * factor)
    return stated | {"scale": [Statement(step[0].name, factor)], "offset": [offset]}


class FileStatements:
    def __init__(self, findings: FileContents) -> None:
        self._notes = findings.notes
        self._values: dict[str, dict[str, Stated]] = {}
        for (group, name), value in findings.values.items():
            self._values.setdefault(group, {})[name] = value
        self._groups = {group: _statements(values) for group, values in self._values.items()}

    def _own(self, track: Track) -> Statements:
        """Its attributes, and the values named after it, as `fs_acc` is."""
        name = re.sub(r":\d+$", "", track.name.removeprefix(track.group)).casefold()
        named = {
            rest: value
            for key, value in self._values.get(track.group, {}).items()
            if (rest := _without_channel(key, name))
        }
        return _for_column(_statements({**named, **track.stated}), track)

    def _around(self, track: Track) -> Iterator[Statements]:
        return (_for_column(self._groups[g], track) for g in track.groups if g in self._groups)

    def rates(self, track: Track) -> StatedRates:
        each = map(_rates, (self._own(track), *self._around(track)))
        return next(filter(None, each), StatedRates())

    def time_unit(self, track: Track) -> str:
        stated = (each for around in self._around(track) for each in around.get("time unit", []))
        return next((str(each.value) for each in stated), "")

    def speeds_rpm(self) -> set[float]:
        stated = (each for group in self._groups.values() for each in group.get("speed", []))
        return {(each.number or 0) * (size_in(each.unit, "rpm") or 0) for each in stated} - {0}

    def with_own(self, track: Track) -> Track:
        """This is for time axes too, which have their own units and scales."""
        return self._applied(track, self._own(track), own=True)

    def with_shared(self, track: Track) -> Track:
        """This is for channels only."""
        nearest: Statements = {}
        for stated in self._around(track):
            nearest = stated | nearest
        own = self._own(track).keys()
        overruled = {*own, *(_SCALING if own & set(_SCALING) else ())}
        shared = {kind: each for kind, each in nearest.items() if kind not in overruled}
        track = self._applied(track, shared, own=False)
        physical = track.unit and not _COUNTS.fullmatch(track.unit)
        if physical and track.read(0, 1).dtype.kind in "iu":
            self._notes.append(
                f"{track.name} is in {track.unit}, but stored as whole numbers with no known "
                "scale; if they are counts, give --scale"
            )
        return track

    def _applied(self, track: Track, stated: Statements, own: bool) -> Track:
        texts = {
            kind: each[0].value.strip()
            for kind, each in stated.items()
            if isinstance(each[0].value, str)
        }
        unit = texts.get("unit")
        # Above the channels, "Unit" may as well name the machine or the unit of time.
        if (
            unit
            and not (track.unit or track.counts)
            and (own or (is_unit(unit) and not seconds_in(unit)))
        ):
            track = replace(track, unit=unit)
        if "start" in texts and not track.start_ns:
            track = replace(track, start_ns=time_ns_in(texts["start"]))
        if texts.get("names") and not track.alias:
            track = replace(track, name=track.group + texts["names"], alias=track.name)
        return self._scaled(track, _with_counts_scaled(track, stated), own)

    def _scaled(self, track: Track, stated: Statements, own: bool) -> Track:
        scales, offsets = stated.get("scale", []), stated.get("offset", [])
        missing = [each.number for each in stated.get("missing", []) if each.number is not None]
        factors, shifts = {each.number for each in scales}, {each.number for each in offsets}
        understood = (
            len(factors) <= 1
            and len(shifts) <= 1
            and all(factors)
            and None not in shifts
            and not any(each.unit for each in scales)
            and all(each.unit in ("", track.unit) for each in offsets)
            and bool(own or scales)  # an offset alone, above the channels, may be one of time
        )
        unclear = stated.get("calibration", []) + ([] if understood else scales + offsets)
        neutral = [*(e for e in offsets if e.number == 0), *(e for e in unclear if e.number == 1)]
        factor, shift = (min(filter(None, each), default=0) for each in (factors, shifts))
        factor, shift = (factor or 1.0, shift) if understood else (1.0, 0.0)
        if unclear := [each for each in unclear if each not in neutral]:
            note = f"{', '.join(map(str, unclear))} is not applied; give --scale if it should be"
            if track.unit and factor == 1 and track.scale is None and _has_whole_numbers(track):
                note += f". The samples are whole numbers, so they are not taken as {track.unit}"
                track = replace(track, unit=None, counts=True)
            self._notes.append(f"{track.name}: {note}" if own else note)
        if (factor, shift) != (1, 0):
            how = f"multiplied by {factor:g}" + (f", and then {shift:g} is added" if shift else "")
            self._notes.append(f"{track.name} is {how}, as the file states")
        elif not missing:
            return track
        raw = track.read

        def read(first: int, end: int) -> Values:
            values = raw(first, end)
            return np.where(np.isin(values, missing), np.nan, values * np.float64(factor) + shift)

        return replace(track, read=read, scale=factor if factor != 1 else track.scale)


def _for_column(stated: Statements, track: Track) -> Statements:
    """A list with an entry for each column of a matrix states each column's own value."""
    index, count = track.column

    def picked(each: Statement) -> Statement:
        if isinstance(each.value, tuple) and len(each.value) == count:
            own = _statements({each.name: each.value[index]})
            read = next((found[0] for found in own.values()), replace(each, value=""))
            return replace(read, unit=read.unit or each.unit)
        return each

    lists = [each for each in stated.get("names", []) if isinstance(each.value, tuple)]
    every = {**stated, "names": lists}
    return {kind: list(map(picked, each)) for kind, each in every.items() if each}


def time_ns_in(text: str) -> int | None:
    """Without a zone it is taken as UTC, like the time in a file's name."""
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        return None
    moment = moment.replace(tzinfo=moment.tzinfo or UTC)
    return round(moment.timestamp() * 1e6) * 1000 if 1971 < moment.year < 2200 else None
