"""The FC 302's parameters by the manual's numbers, and how they lie in Modbus registers."""

from collections.abc import Callable
from contextlib import suppress

from rigwatch_drivers.fc302.link import LostFrameError, ModbusLink, RefusedError

# All others take one register and have no sign.
_TWO_REGISTERS = frozenset(
    "3-02 3-03 3-41 3-42 8-03 16-01 16-10 16-14 16-17 16-90 16-91 16-92 16-93".split()  # noqa: SIM905
)
_SIGNED = frozenset({"3-02", "3-03", "3-10", "3-14", "16-01", "16-10", "16-14", "16-16", "16-17"})

_ARRAY_INDEX = 8  # register 9
_TEXT_REGISTERS = 3


def wire_address(number: str) -> int:
    """16-14 is register 16140, and registers count from 1 but the wire from 0."""
    return 10 * int(number.replace("-", "")) - 1


def read_parameter(link: ModbusLink, number: str) -> int:
    """In the parameter's own counts."""
    words = link.read(wire_address(number), 2 if number in _TWO_REGISTERS else 1)
    return int.from_bytes(_bytes(words), signed=number in _SIGNED)


def _bytes(words: list[int]) -> bytes:
    return b"".join(word.to_bytes(2) for word in words)


def twice_if_lost(request: Callable[[], None]) -> None:
    with suppress(LostFrameError):
        return request()
    return request()


class Parameters:
    """Reads settings for as long as it takes, and calls `meanwhile` before each request."""

    def __init__(self, link: ModbusLink, meanwhile: Callable[[], None] = lambda: None) -> None:
        self._link = link
        self._meanwhile = meanwhile
        self._known: dict[str, int] = {}

    def __getitem__(self, number: str) -> int:
        def fetch() -> None:
            self._meanwhile()
            if number == "3-10":
                self._point_at_first_entry()
            self._known[number] = read_parameter(self._link, number)

        if number not in self._known:
            try:
                twice_if_lost(fetch)
            except RefusedError as error:
                raise RefusedError(f"{error} (reading parameter {number})") from None
        return self._known[number]

    def get(self, number: str) -> int | None:
        """None if this drive has no such parameter."""
        try:
            return self[number]
        except RefusedError:
            return None

    def text(self, number: str) -> str:
        words: list[int] = []

        def fetch() -> None:
            self._meanwhile()
            words.extend(self._link.read(wire_address(number), _TEXT_REGISTERS))

        with suppress(RefusedError):
            twice_if_lost(fetch)
        return _bytes(words).decode("ascii", "replace").strip(" \0")

    def _point_at_first_entry(self) -> None:
        """The array index is not a setting. Even so, it is written only if it is not 0."""
        with suppress(RefusedError):
            if self._link.read(_ARRAY_INDEX, 1) == [0]:
                return
        self._link.write(_ARRAY_INDEX, [0])
