"""Turning the rows of arrays into strings, without a Python list for each row."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from moses_bridge.core.ragged import Integers


def joined_rows(*columns: NDArray[np.object_] | str) -> list[str]:
    """Each row's strings end to end. A plain string stands in every row, and none may hold LF."""
    filled = [
        np.full(len(columns[0]), c, object) if isinstance(c, str) else c for c in (*columns, "\n")
    ]
    return "".join(np.column_stack(filled).ravel().tolist()).split("\n")[:-1]


def formatted_rows(format_row: Callable[[Any], str], rows: Integers) -> list[str]:
    """`format_row` is called once for each distinct row, which it gets as a tuple."""
    keys = np.ascontiguousarray(rows).view(f"S{rows.shape[1] * rows.itemsize}")[:, 0]
    _, firsts, places = np.unique(keys, return_index=True, return_inverse=True)
    return np.array([format_row(tuple(row)) for row in rows[firsts].tolist()], object)[
        places
    ].tolist()
