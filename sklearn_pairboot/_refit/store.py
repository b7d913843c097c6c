"""Finished fits on disk: for each model, under a digest of its inputs and a check of its code."""

import hashlib
import itertools
import logging
import os
import pickle
import uuid
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

import joblib
import numpy as np
import sklearn

from .._cohort.columns import listing
from .._notice import Notice
from .._version import __version__
from .._warning_filters import gathered
from .digests import Sources, digest_of_names, read_sources
from .fitting import Recipe
from .stored import StoredFit
from .task import RefitJob
from .witness import Witness, agree

_FORMAT = 3  # part of every key, so that an entry of another format is never found
_SEAL = hashlib.sha256().digest_size
_UNSAVED = (
    "Finished resamples could not be saved in memory, so the next run will fit them again. Free "
    "space in its folder, or make it writable."
)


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
    """A `Shelf` for each model. Only the calling process uses them, so workers need no disk."""

    def __init__(self, memory: Any, job: RefitJob) -> None:
        self.folder, sample = _Folder(memory), job.assessor.sample
        rows, setting = np.arange(sample.n_rows), [_FORMAT, __version__, sklearn.get_config()]
        try:
            data = digest_of_names([job.X, sample.unit, sample.weight, job.seed, setting])
            # Neither a metric nor another model is among these. A name decides only seeds.
            inputs = [
                [data, r.estimator, r.params, sample.outcome.for_fitting(rows, r.estimator)]
                + [r.name] * (not r.is_plain)
                for r in job.recipes
            ]
            studies = list(map(digest_of_names, inputs))
        except Exception as error:
            raise TypeError(
                "memory needs models and data that can be pickled, to tell when they change, but: "
                f"{error}. Leave memory out."
            ) from error
        self.shelves = [
            Shelf(self.folder, study, recipe, job.X)
            for study, recipe in zip(studies, job.recipes, strict=True)
        ]

    def close(self) -> None:
        """A fit may write to a variable that it names, as to a log. That is no edit."""
        for shelf in self.shelves:
            digest, _ = shelf.read_sources()
            shelf.vouch(digest)

    def notices(self) -> Iterator[Notice]:
        if outdated := [shelf.recipe.name for shelf in self.shelves if shelf.is_outdated]:
            message = (
                f"The fits of {listing(outdated)} in memory came of other code or variables, or "
                "one came out differently when it was repeated, so none was reused. That is as it "
                "should be after an edit to a model or what it reads. If there was none, it draws "
                "at random: give it a random_state parameter."
            )
            yield Notice("outdated_memory", message)
        if self.folder.has_failed:
            yield Notice("unsaved_memory", _UNSAVED)


class Shelf:
    """One model's fits. Each `version` of the user's code has an edition of its own.

    Code that reads more than its digest holds may have several. Until `open` has found the right
    one, nothing is stored or believed.
    """

    def __init__(self, folder: "_Folder", study: str, recipe: Recipe, X: Any) -> None:
        self.folder, self.study, self.recipe, self.X = folder, study, recipe, X
        digest, is_whole = self.read_sources()
        known = folder.load(study, f"sources {digest}")
        self.version: str = known or digest
        self.edition = self.version if is_whole else None
        self.is_outdated = known is None and bool(folder.load(study, "is used"))
        if known is None:
            folder.save(study, "is used", True)
            self.vouch(digest)

    def read_sources(self) -> Sources:
        return read_sources([self.recipe.estimator, self.recipe.params], self.X)

    def vouch(self, digest: str) -> None:
        if self.folder.load(self.study, f"sources {digest}") is None:
            self.folder.save(self.study, f"sources {digest}", self.version)

    def open(self, split: str, witness: Witness, observe: Callable[[StoredFit], Witness]) -> None:
        """Find the edition whose fit on `split` did as this one did, or start one."""
        for slot in itertools.count():
            # Kept twice, since a whole edition is lost with its witness.
            keys = [f"witness {slot}{copy} of {self.version} on {split}" for copy in "ab"]
            records = [self.folder.load(self.study, key) for key in keys]
            if not any(records):
                # Named at random, since a run of other code may claim this slot at the same time.
                edition, known = uuid.uuid4().hex, {}
                self.is_outdated |= slot > 0
                break
            edition, known = records[0] or records[1]
            if not agree(known, witness):
                continue
            if witness.keys() <= known.keys():
                break
            # A new metric reads more of the model than has been checked.
            stored = self.folder.load(self.study, f"{edition} {split}")
            shown = {} if stored is None else observe(stored)
            if witness.keys() <= shown.keys() and agree(shown, witness):
                break
        self.edition = edition
        for key, found in zip(keys, records, strict=True):
            if found is None or witness.keys() - known.keys():
                self.folder.save(self.study, key, (edition, witness | known))

    def load(self, split: str) -> StoredFit | None:
        """The stored fit, or None if there is none or it is damaged."""
        return self.folder.load(self.study, f"{self.edition} {split}") if self.edition else None

    def save(self, split: str, fit: StoredFit) -> None:
        self.folder.save(self.study, f"{self.edition} {split}", fit)


class _Folder:
    """Values under two keys, sealed so that a damaged one is never believed."""

    def __init__(self, memory: Any) -> None:
        self.has_failed = False
        self.entry: Any = None
        with suppress(OSError), gathered():  # saving will fail too, and say so
            self.entry = memory.cache(_sealed_entry, ignore=["sealed"], verbose=0)
            try:
                # The first look-up in a folder is a miss, until joblib has recorded the function.
                self.entry("", "", None)
            except ValueError:  # that record is damaged
                self.entry.clear(warn=False)

    def _has(self, study: str, key: str) -> bool:
        with suppress(OSError), gathered():
            return bool(self.entry and self.entry.check_call_in_cache(study, key, None))
        return False

    def _read(self, study: str, key: str) -> bytes | None:
        with suppress(OSError), gathered():
            sealed = self.entry(study, key, None) if self._has(study, key) else None
            if isinstance(sealed, bytes) and sealed[:_SEAL] == _seal(study, key, sealed[_SEAL:]):
                return sealed[_SEAL:]
        return None

    def load(self, study: str, key: str) -> Any:
        content = self._read(study, key)
        return None if content is None else pickle.loads(content)

    def save(self, study: str, key: str, value: Any) -> None:
        content = pickle.dumps(value)
        if self.entry is not None:
            with suppress(OSError), gathered():
                self.entry.call(study, key, _seal(study, key, content) + content)
        # joblib carries on after a failed write, so only reading back can tell.
        if not self.has_failed and self._read(study, key) != content:
            self.has_failed = True
            logging.getLogger("sklearn_pairboot").warning(_UNSAVED)  # the run may never end


def _seal(study: str, key: str, content: bytes) -> bytes:
    return hashlib.sha256(f"{study} {key}".encode() + content).digest()
