"""All subjects' moves in one list, so that one long history costs only its own length."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from ..._counts import Array


@dataclass(frozen=True, eq=False)
class Moves:
    """An entry per move, by subject and then by time. States are positions among the labels."""

    n_subjects: int
    subject: Array
    time: Array
    source: Array
    destination: Array

    @cached_property
    def bounds(self) -> Array:
        """Subject i's moves run from ``bounds[i]`` to ``bounds[i + 1]``."""
        return np.append(0, np.cumsum(np.bincount(self.subject, minlength=self.n_subjects)))

    def count(self, is_chosen: Array) -> Array:
        """How many of the chosen moves each subject makes."""
        return np.bincount(self.subject[is_chosen], minlength=self.n_subjects)

    def take(self, rows: Array) -> "Moves":
        """The moves of some subjects, who are numbered afresh."""
        first, stop = self.bounds[:-1][rows], self.bounds[1:][rows]
        subject = np.repeat(np.arange(first.size), stop - first)
        kept = np.arange(subject.size) + (stop - np.cumsum(stop - first))[subject]
        return Moves(
            first.size, subject, self.time[kept], self.source[kept], self.destination[kept]
        )

    def first_after(self, time: float) -> tuple[Array, Array]:
        """When each subject next moves and to which state; infinity and -1 if never."""
        following = self.bounds[:-1] + self.count(self.time <= time)
        following[following == self.bounds[1:]] = -1
        return np.append(self.time, np.inf)[following], np.append(self.destination, -1)[following]

    def digests(self) -> Array:
        """A number per subject that changes with any of their moves."""
        hashes = pd.util.hash_array(
            pd.util.hash_array(self.time) + self.destination.astype(np.uint64)
        )
        return np.bincount(self.subject, hashes >> np.uint64(11), self.n_subjects)
