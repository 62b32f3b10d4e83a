"""The units in which files state times, rates and speeds."""

import re
import unicodedata

_PREFIXES = {"milli": 1e-3, "micro": 1e-6, "nano": 1e-9, "m": 1e-3, "u": 1e-6, "μ": 1e-6, "n": 1e-9}
_SECONDS = {
    **{
        prefix + word: size
        for prefix, size in {"": 1.0, **_PREFIXES}.items()
        for word in ("s", "sec", "secs", "second", "seconds")
    },
    "sekunden": 1.0,
    "millisekunden": 1e-3,
    "mikrosekunden": 1e-6,
    "millis": 1e-3,
    "micros": 1e-6,
    "nanos": 1e-9,
    **dict.fromkeys(("min", "mins", "minute", "minutes", "minuten"), 60.0),
    **dict.fromkeys(("h", "hr", "hrs", "hour", "hours", "stunden"), 3600.0),
    **dict.fromkeys(("day", "days"), 86_400.0),
}
_MULTIPLES = {"": 1.0, "k": 1e3, "kilo": 1e3, "m": 1e6, "mega": 1e6, "g": 1e9}
_HERTZ = re.compile(r"(k|kilo|m|mega|g|)(?:hz|hertz|sps|(?:s|sa|samples?|scans?|1)?/(\w+))")
_RPM = {
    **dict.fromkeys(("rpm", "1/min", "/min", "r/min", "rev/min", "u/min", "min-1"), 1.0),
    **dict.fromkeys(("rps", "rev/s", "r/s"), 60.0),
}


def _plain(unit: str) -> str:
    spaced = unicodedata.normalize("NFKC", unit).casefold().replace("_", " ")
    return spaced.replace(" per ", "/").partition(" since ")[0].replace(" ", "").rstrip(".")


def seconds_in(unit: str) -> float | None:
    return _SECONDS.get(_plain(unit))


def hertz_in(unit: str) -> float | None:
    if unit.strip() == "mHz":
        return 1e-3
    match = _HERTZ.fullmatch(_plain(unit))
    per_s = match and seconds_in(match[2] or "s")
    return _MULTIPLES[match[1]] / per_s if match and per_s else None


def size_in(unit: str, wanted: str) -> float | None:
    """One `unit` in `wanted`, which is s, hz, rpm or percent. None if it cannot be converted."""
    if wanted in ("s", "hz"):
        return seconds_in(unit) if wanted == "s" else hertz_in(unit)
    if wanted == "rpm":
        return _RPM.get(_plain(unit))
    return 1.0 if _plain(unit) in ("%", "percent", "pct") else None
