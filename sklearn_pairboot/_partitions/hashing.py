"""64-bit hashes, which are the same on every machine and in every run."""

import numpy as np

from .._counts import Array
from .._jit import inlined, kernel

N_BUCKETS = 1024
_BUCKET_SHIFT = 54


@inlined
def _mix(x: np.uint64) -> np.uint64:
    """A bijection that spreads each bit over all others: the finaliser of SplitMix64."""
    x = x + np.uint64(0x9E3779B97F4A7C15)
    x = (x ^ (x >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    x = (x ^ (x >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return x ^ (x >> np.uint64(31))


def hash_numbers(values: Array) -> Array:
    """A whole number has one hash, whatever its type."""
    if values.dtype.kind != "f":
        return _of_integers(values)
    return _of_floats(values if values.itemsize in (4, 8) else values.astype(np.float64))


@kernel
def _of_integers(values: Array) -> Array:
    found = np.empty(values.size, np.uint64)
    for i in range(values.size):
        found[i] = _mix(np.uint64(np.int64(values[i])))
    return found


@kernel
def _of_floats(values: Array) -> Array:
    found = np.empty(values.size, np.uint64)
    for i in range(values.size):
        value = np.float64(values[i])
        is_whole = abs(value) < 2.0**63 and np.floor(value) == value
        found[i] = _mix(
            np.uint64(np.int64(value)) if is_whole else np.float64(value).view(np.uint64)
        )
    return found


@kernel
def hash_text(ends: Array, data: Array, trims: bool) -> Array:
    """Of the bytes between `ends`, perhaps without the spaces around them; 0 if there are none."""
    found = np.zeros(ends.size - 1, np.uint64)
    for i in range(found.size):
        start, stop = ends[i], ends[i + 1]
        while trims and start < stop and data[start] <= 32:
            start += 1
        while trims and start < stop and data[stop - 1] <= 32:
            stop -= 1
        state, word = np.uint64(stop - start), np.uint64(0)
        for j in range(stop - start):
            word = (word << np.uint64(8)) | np.uint64(data[start + j])
            if j % 8 == 7:
                state, word = _mix(state) ^ word, np.uint64(0)
        if start < stop:
            found[i] = _mix(_mix(state) ^ word)
    return found


@kernel
def chain(state: Array, hashes: Array) -> None:
    """Work another column's `hashes` into each row's `state`."""
    for i in range(state.size):
        state[i] = _mix(state[i] ^ hashes[i])


@kernel
def buckets_of(units: Array, salt: np.uint64) -> Array:
    """A bucket for each hash. Another `salt` deals them out anew."""
    found = np.empty(units.size, np.uint16)
    for i in range(units.size):
        found[i] = _mix(units[i] ^ salt) >> np.uint64(_BUCKET_SHIFT)
    return found


@kernel
def sum_by_bucket(bucket: Array, values: Array | None, weight: Array | None) -> Array:
    """None stands for ones."""
    found = np.zeros(N_BUCKETS)
    for i in range(bucket.size):
        value = 1.0 if values is None else values[i]
        found[bucket[i]] += value if weight is None else value * weight[i]
    return found
