"""The drive's alarm and warning words, in words. A bit's number is not the display's code."""

TIMEOUT_ALARM = 1 << 4

_Names = dict[int, tuple[int | None, str]]  # bit: the display's code, and the meaning

_ALARMS: _Names = {
    0: (28, "brake check failed"),
    1: (69, "power card too hot"),
    2: (14, "earth fault"),
    3: (65, "control card too hot"),
    4: (17, "control word timeout"),
    5: (13, "overcurrent"),
    6: (12, "torque limit"),
    7: (11, "motor thermistor too hot"),
    8: (10, "motor too hot by the thermal model"),
    9: (9, "inverter overloaded"),
    10: (8, "DC link undervoltage"),
    11: (7, "DC link overvoltage"),
    12: (16, "short circuit"),
    13: (33, "inrush fault"),
    14: (4, "mains phase lost"),
    15: (50, "motor adaptation failed"),
    16: (2, "live zero error"),
    17: (38, "internal fault"),
    18: (26, "brake resistor overloaded"),
    19: (30, "motor phase U lost"),
    20: (31, "motor phase V lost"),
    21: (32, "motor phase W lost"),
    22: (34, "fieldbus fault"),
    23: (47, "24 V supply low"),
    24: (36, "mains failure"),
    25: (48, "1.8 V supply low"),
    26: (25, "brake resistor fault"),
    27: (27, "brake chopper fault"),
    28: (67, "options changed"),
    29: (80, "settings reset to defaults"),
    30: (68, "Safe Torque Off"),
    31: (63, "mechanical brake low"),
}
_SECOND_ALARMS: _Names = {
    0: (None, "service trip"),
    10: (None, "start failed"),
    11: (None, "speed limit"),
    12: (None, "external interlock"),
    13: (None, "illegal combination of options"),
    17: (None, "KTY sensor fault"),
    18: (None, "fan fault"),
    25: (None, "current limit"),
    29: (None, "encoder fault"),
    30: (74, "PTC thermistor"),
    31: (72, "dangerous failure"),
}
_WARNINGS: _Names = _ALARMS | {
    12: (6, "DC link voltage low"),
    13: (5, "DC link voltage high"),
    15: (3, "no motor"),
    17: (1, "10 V supply low"),
    19: _ALARMS[26],
    20: _ALARMS[27],
    21: (49, "speed limit"),
    25: (59, "current limit"),
    26: (66, "heat sink too cold"),
    27: (64, "voltage limit"),
    28: (90, "encoder signal lost"),
    29: (62, "output frequency limit"),
    31: (None, "see the extended status word 16-94"),
}
_WORDS: dict[str, tuple[str, _Names]] = {
    "16-90": ("alarm", _ALARMS),
    "16-91": ("alarm", _SECOND_ALARMS),
    "16-92": ("warning", _WARNINGS),
    "16-93": ("warning", {}),  # no table is published
}


def in_words(words: dict[str, int]) -> tuple[str, ...]:
    """Each set bit of the given parameters, such as "overcurrent (alarm 13)"."""
    texts = []
    for number, word in words.items():
        kind, names = _WORDS[number]
        for bit in (bit for bit in range(32) if word >> bit & 1):
            code, meaning = names.get(bit, (None, f"unnamed {kind}"))
            texts.append(f"{meaning} ({f'{kind} {code}' if code else f'{number} bit {bit}'})")
    return tuple(texts)
