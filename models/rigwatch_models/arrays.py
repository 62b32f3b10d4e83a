"""Names for the kinds of array that this package passes around."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]
Doubles = NDArray[np.float64]
Reals = NDArray[np.floating[Any]]  # of either precision
Complexes = NDArray[np.complex64]
Indices = NDArray[np.intp]
Flags = NDArray[np.bool_]
Texts = NDArray[np.str_]
