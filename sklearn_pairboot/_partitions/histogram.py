"""Histograms of scores that need no range in advance, and do not depend on the order of the rows.

A score becomes a 64-bit key in the same order, and a bin holds the keys that agree but for their
last `shift` bits. The shift is the least at which the occupied bins fit the capacity. More rows
can only raise it, and bins only merge, so any order and any split of the rows end in the same bins.
"""

from typing import Any, NamedTuple

import numpy as np

from .._counts import Array
from .._jit import fetch_ahead, kernel

_ZERO_KEY = np.uint64(2**63)
_HALF, _HUGE, _ADDED = 1022 << 52, 1923 << 52, 52 << 52
_LABEL, _LOW, _HIGH, _ORIGIN = range(4)
_GOLDEN, _BLOCK = np.uint64(0x9E3779B97F4A7C15), 2048


def score_keys(scores: Array) -> Array:
    """Keys that are as dense just below 1 as just above 0, since probabilities crowd at both."""
    return _keys(scores if scores.dtype == np.float32 else scores.astype(np.float64, copy=False))


@kernel
def _keys(scores: Array) -> Array:
    found = np.empty(scores.size, np.uint64)
    for i in range(scores.size):
        size = np.float64(abs(scores[i]))
        bits, of_rest = np.float64(size).view(np.int64), np.float64(1 - size).view(np.int64)
        # The room for that is taken from numbers above 1e270, which lose their last two bits.
        large = _ADDED + (bits if bits < _HUGE else _HUGE + ((bits - _HUGE) >> 2))
        key = large if size >= 1 else 2 * _HALF - of_rest if size > 0.5 else bits
        found[i] = np.uint64(key) + _ZERO_KEY if scores[i] >= 0 else _ZERO_KEY - np.uint64(key)
    return found


class Bins(NamedTuple):
    """Occupied bins, from the lowest scores up.

    Attributes
    ----------
    label, low, high : ndarray of uint64, shape (n_bins,)
        What its rows share, and their least and greatest key.
    sums : ndarray of shape (n_bins, n_buckets, 2, 2)
        For controls and for cases: the weight, and the weighted sum of the keys less `low`.
    """

    label: Array
    low: Array
    high: Array
    sums: Array

    @property
    def weights(self) -> Array:
        """Shape (2, n_bins): of the controls and the cases."""
        return _class_weights(self.sums)

    def take(self, bins: Array) -> "Bins":
        return Bins(*(part[bins] for part in self))

    def joined(self, other: "Bins") -> "Bins":
        return Bins(*map(np.concatenate, zip(self, other, strict=True)))


class Scores(NamedTuple):
    """Rows for a histogram. Without `weight` each counts once."""

    key: Array
    is_case: Array
    bucket: Any
    weight: Array | None

    def take(self, rows: Array) -> "Scores":
        weight = None if self.weight is None else self.weight[rows]
        return Scores(self.key[rows], self.is_case[rows], self.bucket[rows], weight)


class Histogram:
    """At most `capacity` bins, for all rows together or for each of `n_buckets`."""

    def __init__(self, capacity: int, n_buckets: int = 1) -> None:
        self.capacity, self.shift, self.size = capacity, 0, 0
        self.cells, self.sums = np.empty((0, 4), np.uint64), np.zeros((0, n_buckets, 2, 2))
        self.slots: Array | None = None
        self.is_in_order = True

    def __getstate__(self) -> dict[str, Any]:
        used = slice(self.size)
        return vars(self) | {"cells": self.cells[used], "sums": self.sums[used], "slots": None}

    def add(self, scores: Scores, labels: Array | None = None) -> None:
        """`labels` take the place of the keys in telling bins apart."""
        labels = scores.key if labels is None else labels
        if self.sums.shape[1] == 1:
            scores = scores._replace(bucket=None)
        done = 0
        while True:
            if self.slots is None:
                self._make_room(labels.size - done)
            shift, self.is_in_order = np.uint64(self.shift), False
            self.size, done = _add(
                labels, *scores, done, shift, self.slots, self.cells, self.sums, self.size
            )
            if done == labels.size:
                return
            self.slots = None
            if self.size >= self.capacity:
                coming = labels[done:][: 4 * self.capacity + _BLOCK] >> shift
                self._regroup([self], np.append(self._labels(self.shift), coming), self.shift)

    def limit(self, capacity: int) -> None:
        """Lower the capacity."""
        if capacity < self.capacity:
            self.capacity = capacity
            self._regroup([self], self._labels(self.shift), self.shift)

    def absorb(self, other: "Histogram") -> None:
        shift = max(self.shift, other.shift)
        labels = [each._labels(shift) for each in (self, other)]
        self._regroup([self, other], np.concatenate(labels), shift)

    def bins(self) -> Bins:
        if not self.is_in_order:
            self._regroup([self], self._labels(self.shift), self.shift)
        label, low, high = np.ascontiguousarray(self.cells[:, :_ORIGIN].T)
        return Bins(label, low, high, self.sums)

    def _labels(self, shift: int) -> Array:
        return self.cells[: self.size, _LABEL] >> np.uint64(shift - self.shift)

    def _make_room(self, n_rows: int) -> None:
        room = max(min(2 * self.size + n_rows, self.capacity), self.size)
        cells, sums = np.empty((room, 4), np.uint64), np.zeros((room, *self.sums.shape[1:]))
        cells[: self.size], sums[: self.size] = self.cells[: self.size], self.sums[: self.size]
        self.cells, self.sums = cells, sums
        self.slots = np.zeros(1 << (3 * room).bit_length(), np.uint32)
        _fill_slots(self.slots, cells, self.size)

    def _regroup(self, parts: list["Histogram"], labels: Array, shift: int) -> None:
        """Become the sum of `parts`, with room for all `labels`, which have this `shift`."""
        labels = np.sort(labels)
        more = _least_shift(labels, self.capacity)
        labels, shift = labels >> np.uint64(more), shift + more
        labels = labels[np.append(True, labels[1:] != labels[:-1])[: labels.size]]
        own = [part._labels(shift) for part in parts]
        cells = np.zeros((labels.size, 4), np.uint64)
        cells[:, _LABEL], cells[:, _LOW] = labels, np.iinfo(np.uint64).max
        sums = np.zeros((labels.size, *self.sums.shape[1:]))
        places = [_places(labels, each) for each in own]
        for part, place in zip(parts, places, strict=True):
            _widen(place, part.cells, cells)
        for part, place in zip(parts, places, strict=True):
            _move(place, part.cells, part.sums, cells, sums)
        if not (is_used := cells[:, _LOW] <= cells[:, _HIGH]).all():
            cells, sums = cells[is_used], sums[is_used]
        self.cells, self.sums, self.size, self.shift = cells, sums, len(cells), shift
        self.slots, self.is_in_order = None, True


def _places(labels: Array, own: Array) -> Array:
    order, found = np.argsort(own), np.empty(own.size, np.intp)
    found[order] = np.searchsorted(labels, own[order])  # many times faster in order
    return found


def _least_shift(labels: Array, capacity: int) -> int:
    gaps = labels[1:] ^ labels[:-1]
    if gaps.size < capacity:
        return 0
    # Neighbours stay apart while a bit in which they differ is left.
    return int(np.partition(gaps, -capacity)[-capacity]).bit_length()


@kernel
def _slot_of(label: np.uint64, slots: Array, cells: Array) -> np.uint64:
    """The one that holds the number of its cell, counted from 1, or else the free one for it."""
    mask = np.uint64(slots.size - 1)
    slot = label & mask  # labels mostly come in runs, which never collide at the first try
    step = (((label ^ (label >> np.uint64(29))) * _GOLDEN) >> np.uint64(36)) | np.uint64(1)
    while slots[slot] != 0 and cells[np.uint32(slots[slot] - 1), _LABEL] != label:
        slot = (slot + step) & mask
    return slot


@kernel
def _fill_slots(slots: Array, cells: Array, size: int) -> None:
    for cell in range(size):
        slots[_slot_of(cells[cell, _LABEL], slots, cells)] = cell + 1


@kernel
def _add(
    labels: Array,
    keys: Array,
    is_case: Array,
    bucket: Array | None,
    weight: Array | None,
    first: int,
    shift: np.uint64,
    slots: Array,
    cells: Array,
    sums: Array,
    size: int,
) -> tuple[int, int]:
    """Add rows from the `first` until one finds no room. Returns the cells in use, and that row."""
    flat, n_buckets = sums.reshape(-1, 2), np.uint32(sums.shape[1])
    mask = np.uint64(slots.size - 1)
    guess, place = np.empty(_BLOCK, np.uint32), np.empty(_BLOCK, np.uint32)
    for start in range(first, labels.size, _BLOCK):
        n_rows = np.uintp(min(_BLOCK, labels.size - start))
        for j in range(n_rows):  # nearly always right, so that the cells can be fetched early
            i = np.uintp(start) + j
            lane = np.uint16(0) if bucket is None else bucket[i]
            guess[j] = max(slots[(labels[i] >> shift) & mask], np.uint32(1)) - np.uint32(1)
            place[j] = 2 * (guess[j] * n_buckets + lane) + is_case[i]
        for j in range(n_rows):
            fetch_ahead(flat, place, np.intp(j))
            if bucket is None:
                fetch_ahead(cells, guess, np.intp(j))
            i = np.uintp(start) + j
            label, key, cell, at = labels[i] >> shift, keys[i], guess[j], place[j]
            if size == 0 or cells[cell, _LABEL] != label:
                slot = _slot_of(label, slots, cells)
                if slots[slot] == 0:
                    if size == cells.shape[0]:
                        return size, int(np.intp(i))
                    cells[size, _LABEL] = label
                    cells[size, _LOW] = cells[size, _HIGH] = cells[size, _ORIGIN] = key
                    size += 1
                    slots[slot] = size
                cell = np.uint32(slots[slot] - 1)
                at = np.uint32(2 * cell * n_buckets + at % (2 * n_buckets))
            cells[cell, _LOW] = min(key, cells[cell, _LOW])
            cells[cell, _HIGH] = max(key, cells[cell, _HIGH])
            w = 1.0 if weight is None else weight[i]
            flat[at, 0] += w
            flat[at, 1] += w * np.int64(key - cells[cell, _ORIGIN])
    return size, labels.size


@kernel
def _class_weights(sums: Array) -> Array:
    found = np.zeros((2, sums.shape[0]))
    for i in range(sums.shape[0]):
        for lane in range(sums.shape[1]):
            found[0, i] += sums[i, lane, 0, 0]
            found[1, i] += sums[i, lane, 1, 0]
    return found


@kernel
def _widen(place: Array, old: Array, new: Array) -> None:
    for i in range(place.size):
        j = place[i]
        new[j, _LOW] = new[j, _ORIGIN] = min(new[j, _LOW], old[i, _LOW])
        new[j, _HIGH] = max(new[j, _HIGH], old[i, _HIGH])


@kernel
def _move(place: Array, old: Array, old_sums: Array, new: Array, new_sums: Array) -> None:
    for i in range(place.size):
        j = place[i]
        offset = np.float64(old[i, _ORIGIN] - new[j, _ORIGIN])
        for lane in range(old_sums.shape[1]):
            for role in range(2):
                weight = old_sums[i, lane, role, 0]
                new_sums[j, lane, role, 0] += weight
                new_sums[j, lane, role, 1] += old_sums[i, lane, role, 1] + weight * offset
