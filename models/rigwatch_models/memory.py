"""Sparing batch work the page faults of getting the same memory from the system over and over."""

import numpy as np

KEPT_BYTES = 31 << 20  # just under the largest block that has this effect


def keep_freed_memory() -> None:
    """From now on the process may hold up to twice KEPT_BYTES that it is not using.

    glibc reuses freed blocks up to the largest size that it has seen freed, and gives larger ones
    back at once: see M_MMAP_THRESHOLD in mallopt(3). Elsewhere this does nothing.
    """
    np.empty(KEPT_BYTES, np.uint8)
