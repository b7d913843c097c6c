"""Binary search inside a kernel."""

import numpy as np

from ..._counts import Array
from ..._jit import inlined


@inlined
def search_together(place: Array, edges: Array, values: Array) -> None:
    """Fill `place` with the last of the sorted `edges` that each of a few `values` reaches, or 0.

    Searches that advance together, without branches, do not wait for each other.
    """
    place[:] = 0
    width = edges.size
    while width > 1:
        half = np.uintp(width // 2)
        for j in range(values.size):
            place[j] += half * np.uintp(edges[place[j] + half] <= values[j])
        width -= width // 2
