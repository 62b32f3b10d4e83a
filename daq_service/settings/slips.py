"""Values that are valid YAML, but probably not what the person who typed them meant."""

import re
from collections.abc import Iterator
from itertools import pairwise

from daq_service.settings.document import FaultAt, Keys
from daq_service.settings.yaml_tree import Node

# By the end of a key: the numbers that would also make sense with the point as a separator of
# thousands. 733.333 rpm, 1.024 s and a ball of 7.940 mm are clear.
_THOUSANDS = {
    ("_rpm",): r"[12]?[0-9]\.[0-9]{3}|30\.000",
    ("_hz",): r"[0-9]{1,3}\.[0-9]{2}0",
    ("_s",): r"[0-9]{1,2}\.[0-9]{2}0",
    ("repeats", "pulses_per_rev", "teeth"): r"[0-9]{1,3}\.000",
}
_PATH_KEYS = ("_dir", "database", "model", "file", "cert", "key", "ca", "port", "profile")


def slips(node: Node, keys: Keys = (), key: str = "") -> Iterator[FaultAt]:
    """Those in a rig file or a schedule. `key` is the nearest one above the node."""
    if isinstance(node.content, dict):
        for name, child in node.content.items():
            yield from slips(child, (*keys, name), name)
    elif isinstance(node.content, list):
        if key.endswith("_rpm"):
            yield from _split_speeds(node.content, keys)
        for index, child in enumerate(node.content):
            yield from slips(child, (*keys, index), key)
    elif key.endswith(_PATH_KEYS) and re.search(r"[\x00-\x1f]", node.content):
        yield FaultAt(
            keys,
            "the path holds a tab, a line break or a similar character, which a backslash "
            "between double quotes stands for; use single quotes, or write / for each backslash",
        )
    elif _may_be_thousands(key, node.content):
        yield FaultAt(keys, _two_meanings(node.content))
    elif not node.content and _protects(keys):
        yield FaultAt(
            keys,
            "has no value, which would switch it off; give a number, or write null if you mean "
            "none. A # starts a comment",
        )


def unclear_number(key: str, text: str) -> str | None:
    """Why a number that was typed for this key is refused, if its point or comma is the cause."""
    if _may_be_thousands(key, text) or re.fullmatch(r"[1-9][0-9]{0,2},[0-9]{3}", text):
        return _two_meanings(text)
    if re.fullmatch(r"[-+]?[0-9]*,[0-9]+", text):
        return f"{text} has a comma; write {text.replace(',', '.')}, with a decimal point"
    return None


def _two_meanings(text: str) -> str:
    whole, small = re.sub("[.,]", "", text), float(text.replace(",", "."))
    return f"{text} may mean {whole} or {small:g}; write the one that you mean"


def _protects(keys: Keys) -> bool:
    is_threshold = keys[:2] == ("alarms", "rules") and keys[3:] in (("warning",), ("alarm",))
    return is_threshold or keys[:1] == ("limits",)


def _may_be_thousands(key: str, text: str) -> bool:
    shapes = (shape for endings, shape in _THOUSANDS.items() if key.endswith(endings))
    return not text.startswith("0") and any(re.fullmatch(shape, text) for shape in shapes)


def _split_speeds(items: list[Node], keys: Keys) -> Iterator[FaultAt]:
    """[1,200] may be one speed. [480,900] cannot be, because no drive is that fast."""
    for first, second in pairwise(items):
        if second.span[0] == first.span[1] + 1 and _may_be_thousands(
            "_rpm", f"{first.content}.{second.content}"
        ):
            yield FaultAt(
                keys,
                f"{first.content},{second.content} may be one number or two; write "
                f"{first.content}{second.content}, or put a space after the comma",
            )
