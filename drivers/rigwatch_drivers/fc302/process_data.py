"""Where the control word, the reference and the status word are on this particular drive.

The RS-485 port has them at registers 50000 and up. An option card may have only the process data
blocks at 2810 and 2910, and published drivers disagree by one on their wire address.
"""

from contextlib import suppress

from rigwatch_drivers.errors import DeviceError
from rigwatch_drivers.fc302.link import ModbusLink, RefusedError
from rigwatch_drivers.fc302.parameters import read_parameter

_CONTROL_WORD = 49_999
_REFERENCE = 50_009
_STATUS_WORD = 50_199
_READ_BLOCKS = (2909, 2910)
_WRITE_BLOCK_BELOW = 100


class ProcessData:
    def __init__(self, link: ModbusLink) -> None:
        self._link = link
        self._read_block: int | None = None
        self._earlier_block: int | None = None

    def forget(self) -> None:
        """The next drive on this link may be another one."""
        self._earlier_block = self._read_block or self._earlier_block
        self._read_block = None

    def status_word(self) -> int:
        if self._read_block is None:
            with suppress(RefusedError):
                return self._link.read(_STATUS_WORD, 1)[0]
        return self._link.read(self._block(), 1)[0]

    def send(self, control_word: int, reference: int) -> None:
        """The reference first, so that a start never uses an old one."""
        if self._read_block is None:
            with suppress(RefusedError):
                self._link.write(_REFERENCE, [reference])
                return self._link.write(_CONTROL_WORD, [control_word])
        return self._link.write(self._block() - _WRITE_BLOCK_BELOW, [control_word, reference])

    def halt(self, control_word: int) -> None:
        """One frame, with nothing before it that could fail."""
        if self._read_block is None and self._earlier_block:
            # Without replies the block cannot be located. In any slot, these words start nothing.
            with suppress(RefusedError):
                self._link.write(self._earlier_block - _WRITE_BLOCK_BELOW, [control_word, 0])
            self._earlier_block = None
        if self._read_block is None:
            with suppress(RefusedError):
                return self._link.write(_CONTROL_WORD, [control_word])
        return self._link.write(self._block() - _WRITE_BLOCK_BELOW, [control_word, 0])

    def _block(self) -> int:
        """Found by reading alone: a write one too low would send the reference as a command."""
        if self._read_block is None:
            status_word = read_parameter(self._link, "16-03")
            found = []
            for address in _READ_BLOCKS:
                with suppress(RefusedError):
                    if self._link.read(address, 1) == [status_word]:
                        found.append(address)
            if len(found) != 1 or not status_word:
                raise DeviceError(
                    "The drive has its status word neither at register 50200 nor first in its "
                    "process data. Set 12-21 and 12-22 to their defaults."
                )
            self._read_block = found[0]
        return self._read_block
