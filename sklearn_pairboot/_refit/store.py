"""Finished resamples on disk, under a digest of the inputs and a witness of the code."""

import hashlib
import itertools
import logging
import os
import pickle
import sys
import uuid
from collections.abc import Iterator
from contextlib import suppress
from numbers import Real
from types import FunctionType
from typing import Any

import joblib
import numpy as np
import sklearn
from scipy import stats
from sklearn.frozen import FrozenEstimator

from .._compat import Hasher
from .._notice import Notice
from .._version import __version__
from .._warning_filters import gathered
from .witness import Witness, agree

_SEAL = hashlib.sha256().digest_size
_UNSAVED = (
    "Finished resamples could not be saved in memory, so the next run will fit them again. Free "
    "space in its folder, or make it writable."
)


class _NameHasher(Hasher):
    """Knows code by its name alone: what it does is for the witness to tell."""

    def __init__(self) -> None:
        super().__init__(hash_name="sha1", coerce_mmap=True)

    def save(self, obj: Any) -> None:
        if isinstance(obj, frozenset):
            obj = sorted(map(repr, obj))
        elif isinstance(obj, FunctionType | type):
            package = sys.modules.get((obj.__module__ or "").partition(".")[0])
            obj = (obj.__module__, obj.__qualname__, str(getattr(package, "__version__", "")))
        elif isinstance(obj, stats.rv_continuous | stats.rv_discrete):
            # The rest of it is NumPy's global state, which a search does not draw from.
            obj = (
                type(obj),
                {k: v for k, v in vars(obj).items() if isinstance(v, Real | np.ndarray)},
            )
        elif isinstance(obj, FrozenEstimator):
            obj = (FrozenEstimator, type(obj.estimator))  # a fit may hold timings
        super().save(obj)

    def memoize(self, obj: Any) -> None:
        # Whether equal tuples are one object differs between runs, and must not count.
        if not isinstance(obj, tuple):
            super().memoize(obj)


def _sealed_entry(study: str, key: str, sealed: bytes | None) -> bytes | None:
    return sealed


def read_memory(memory: Any) -> Any:
    """A ``joblib.Memory`` that has a place on disk, or None."""
    if isinstance(memory, str | os.PathLike):
        try:
            return joblib.Memory(os.fspath(memory), verbose=0)
        except OSError as error:
            error.add_note("memory must be a folder that can be written to. Choose another.")
            raise
    if memory is not None and not isinstance(memory, joblib.Memory):
        raise TypeError(f"memory must be a folder or a joblib.Memory, got {memory!r:.60}.")
    return None if memory is None or memory.location is None else memory


class Store:
    """Only the calling process reads and writes, so workers need no shared disk.

    Each version of the user's code has an edition of its own, which `open` finds. Until then
    nothing is stored or believed.
    """

    def __init__(self, memory: Any, study: Any) -> None:
        try:
            self.study = str(_NameHasher().hash([study, __version__, sklearn.get_config()]))
        except Exception as error:
            raise TypeError(
                "memory needs models, scorers and data that can be pickled, to tell when they "
                f"change, but: {error}. Leave memory out."
            ) from error
        self.edition: str | None = None
        self.is_outdated, self.has_failed = False, False
        self.entry: Any = None
        with suppress(OSError), gathered():  # saving will fail too, and say so
            self.entry = memory.cache(_sealed_entry, ignore=["sealed"], verbose=0)
            try:
                # The first look-up in a folder is a miss, until joblib has recorded the function.
                self.entry("", "", None)
            except ValueError:  # that record is damaged
                self.entry.clear(warn=False)

    def open(self, split: str, witness: Witness) -> None:
        """Find the edition whose fits on `split` did as these did, or start one."""
        for slot in itertools.count():
            # Kept twice, since a whole edition is lost with its witness.
            keys = [f"witness {slot}{copy} of {split}" for copy in "ab"]
            records = list(map(self._load, keys))
            if not any(records):
                # Named at random, since a run of other code may claim this slot at the same time.
                record, self.is_outdated = (uuid.uuid4().hex, witness), slot > 0
                break
            record = records[0] or records[1]
            if agree(record[1], witness):
                break
        self.edition = record[0]
        for key, found in zip(keys, records, strict=True):
            if found is None:
                self._save(key, record)

    def has(self, split: str) -> bool:
        return self._has(f"{self.edition} {split}")

    def load(self, split: str) -> Any:
        """The stored result, or None if it is damaged."""
        return self._load(f"{self.edition} {split}")

    def save(self, split: str, result: Any) -> None:
        self._save(f"{self.edition} {split}", result)

    def notices(self) -> Iterator[Notice]:
        if self.is_outdated:
            message = (
                "A resample in memory came out differently when fitted again, so none was reused. "
                "That is as it should be after an edit to a model, a scorer or what they read. If "
                "there was none, a model draws at random: give it a random_state parameter."
            )
            yield Notice("outdated_memory", message)
        if self.has_failed:
            yield Notice("unsaved_memory", _UNSAVED)

    def _seal(self, key: str, content: bytes) -> bytes:
        return hashlib.sha256(f"{self.study} {key}".encode() + content).digest()

    def _has(self, key: str) -> bool:
        with suppress(OSError), gathered():
            return bool(self.entry and self.entry.check_call_in_cache(self.study, key, None))
        return False

    def _read(self, key: str) -> bytes | None:
        with suppress(OSError), gathered():
            sealed = self.entry(self.study, key, None) if self._has(key) else None
            if isinstance(sealed, bytes) and sealed[:_SEAL] == self._seal(key, sealed[_SEAL:]):
                return sealed[_SEAL:]
        return None

    def _load(self, key: str) -> Any:
        content = self._read(key)
        return None if content is None else pickle.loads(content)

    def _save(self, key: str, value: Any) -> None:
        content = pickle.dumps(value)
        if self.entry is not None:
            with suppress(OSError), gathered():
                self.entry.call(self.study, key, self._seal(key, content) + content)
        # joblib carries on after a failed write, so only reading back can tell.
        if not self.has_failed and self._read(key) != content:
            self.has_failed = True
            logging.getLogger("sklearn_pairboot").warning(_UNSAVED)  # the run may never end
