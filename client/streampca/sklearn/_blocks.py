"""Dense or sparse rows, a dense block at a time."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from streampca._core.arrays import Floats

_BLOCK_CELLS = 1 << 15
# Fewer would make each product read its other matrix for too little work.
_FEWEST_ROWS = 256


def dense_blocks(X: Any) -> Iterator[Floats]:
    step = max(_FEWEST_ROWS, _BLOCK_CELLS // X.shape[1])
    for start in range(0, X.shape[0], step):
        block = X[start : start + step]
        yield block if isinstance(block, np.ndarray) else block.toarray()
