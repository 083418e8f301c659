"""Type aliases for the arrays that packages exchange."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

Integers = NDArray[np.int64]
Reals = NDArray[np.float64]
Arrays = Mapping[str, Any]
"""Named arrays, as an `.npz` file holds them."""
