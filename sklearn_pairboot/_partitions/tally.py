"""The first pass: all that the pieces add up to."""

from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import combinations
from typing import Any, NamedTuple, Self

import numpy as np

from .._cohort.cohort import Sample
from .._cohort.segments import MAX_SEGMENTS
from .._counts import Array
from .._metrics.base import Usage
from .._metrics.own import OfMeans
from .._metrics.probability import LogLoss, coarsest_epsilon
from .._metrics.ranking import RocAuc
from .._metrics.traits import Traits
from .arrow import hash_values
from .census import Census, cases_of
from .hashing import N_BUCKETS, chain
from .histogram import Histogram, Scores, score_keys
from .orders import Orders
from .pieces import Job, Piece, Step, Total
from .rows import (
    Level,
    RowReader,
    Rows,
    narrow_models,
    partly_copied,
    refuse_mixed_floors,
    refuse_mixed_kinds,
    repeated_id,
)
from .smallest import Smallest
from .terms import Additive, RankTerm, Term
from .witnesses import Drawn, Witnesses, draw

Ranked = tuple[Hashable, int]
"""An event, and the position of a model that scores it."""

_CHECKED_IDS = 2**16
_FINE_BINS, _FINE_BINS_OF_STREAM, _FINE_IN_ALL, _FEWEST_FINE = 2**18, 2**20, 2**22, 2**12
_COARSE_BINS, _COARSE_IN_ALL, _FEWEST_COARSE = 2**8, 2**13, 2**6
_MOST_HISTOGRAMS = 2**10  # each takes 2 MiB at the least
_WEIGHTLESS = np.uint64(2**63)


class Part(NamedTuple):
    """The rows of one segment in one piece; `rows` is None for all."""

    level: Level
    rows: Array | None
    values: Array
    sample: Sample
    unit: Array
    is_case: Array
    sums: dict[tuple[Hashable, Hashable], Array]
    scores: dict[Ranked, Scores]


class Reading(NamedTuple):
    """All the work on a piece that needs nothing of the others."""

    place: str
    first_row: int
    rows: Rows
    parts: list[Part]
    drawn: Drawn
    checksums: dict[str, int]
    traits: dict[int, tuple[Any, ...]]
    certain_errors: dict[tuple[int, str], int]
    orders: Orders
    copies: dict[tuple[str, bool], str]
    floors: dict[tuple[float, bool], str]


@dataclass(frozen=True)
class Plan:
    """What is read of each piece."""

    reader: RowReader
    terms: Sequence[Term]
    can_reread: bool

    @property
    def is_smooth(self) -> bool:
        """Whether the only ranking metrics are AUC and Gini."""
        return all(isinstance(t.core, RocAuc) for t in self.terms if isinstance(t, RankTerm))

    def job(self) -> Job["Tally"]:
        return Job(partial(Tally, self), self.read)

    @np.errstate(all="ignore")
    def predict(
        self, piece: Piece, terms: Sequence[Term]
    ) -> tuple[Rows, list[list[Array]], list[tuple[Level, Array, Array]]]:
        """The checked rows, their predictions by term and model, and their segments."""
        table = piece.load()
        with piece.locating(table.num_rows):
            rows = self.reader.read(piece, table)
            predictions = [term.predict(rows.models, rows.sample.outcome) for term in terms]
            return rows, predictions, list(self.reader.segments(table))

    @np.errstate(all="ignore")
    def read(self, piece: Piece) -> Reading:
        rows, predictions, segments = self.predict(piece, self.terms)
        sample, is_case = rows.sample, cases_of(rows.sample)
        scores = scores_of(self.terms, sample, predictions)
        with piece.locating(sample.n_rows):
            sums = dict(self._sums(rows, None, sample, predictions))
        parts = [Part(None, None, np.empty(0), sample, rows.unit, is_case, sums, scores)]
        for level, own, values in segments:
            part = sample.take(own)
            sums = dict(self._sums(rows, own, part, predictions))
            taken = {key: each.take(own) for key, each in scores.items()}
            parts.append(Part(level, own, values, part, rows.unit[own], is_case[own], sums, taken))
        traits, certain_errors, floors, usage = {}, {}, {}, Usage(sample.n_rows, {})
        for m, (term, own_predictions) in enumerate(zip(self.terms, predictions, strict=True)):
            traits[m] = _learnt(term.metric.examined(sample, own_predictions, usage).traits)
            if isinstance(term.core, LogLoss):
                for model in rows.models:
                    certain_errors[m, model.name] = term.core.count_certain_errors(sample, model)
                floats = [own.array for own in rows.models if own.array.dtype.kind == "f"]
                floor = coarsest_epsilon([np.zeros(0), *floats])
                is_clipped = max(map(np.max, own_predictions)) > -np.log(floor) - 1e-6
                floors[float(floor), bool(is_clipped)] = piece.place
        copies = dict.fromkeys(narrow_models(rows.models), piece.place)
        learnt = traits, certain_errors, Orders.of(rows.table, self.reader.names.by), copies, floors
        priority, checksums = self.digest(rows)
        each = [term.metric.traits for term in self.terms]
        feels_events = any(own.depends_on_prevalence or own.scores_counts for own in each)
        is_binary = len(self.reader.classes) == 2 and sample.exposure is None
        drawn = draw(rows, priority, feels_events=feels_events, is_binary=is_binary)
        return Reading(piece.place, piece.first_row, rows, parts, drawn, checksums, *learnt)

    def _sums(
        self, rows: Rows, own: Array | None, sample: Sample, predictions: list[list[Array]]
    ) -> Iterator[tuple[tuple[Hashable, Hashable], Array]]:
        for m, term in enumerate(self.terms):
            if isinstance(term, Additive):
                given = predictions[m] if own is None else [each[own] for each in predictions[m]]
                yield from (((m, key), sums) for key, sums in term.sums(sample, given))
                if term.metric.traits.counts_trials or isinstance(term.core, OfMeans):
                    yield from ((((m, "trials"), key), t) for key, t in term.trials(sample, given))
        for (i, first), (j, second) in combinations(enumerate(rows.models), 2):
            some = (slice(64), slice(None)) if own is None else (own[:64], own)
            if not all(np.array_equal(first.array[k], second.array[k]) for k in some):
                yield ("differ", (i, j)), np.ones(1)

    def digest(self, rows: Rows) -> tuple[Array, dict[str, int]]:
        """A hash of each row, and their sums without and with the predictions and segments."""
        names, checksums = self.reader.names, {}
        state = np.zeros(rows.unit.size, np.uint64)
        for hashes, _ in rows.identities.values():
            chain(state, hashes)
        for key, columns in {"data": names.of_data, "all": names.of_models + names.by}.items():
            for name in columns:
                chain(state, hash_values(rows.table[name]))
            checksums[key] = int(state.sum())
        if not rows.identities:
            chain(state, rows.unit)
        if rows.sample.weight is not None:  # rows without weight come last
            state = (state >> np.uint64(1)) | (_WEIGHTLESS * (rows.sample.weight == 0))
        return state, checksums

    def capacities(self, n_segments: int) -> tuple[int, int]:
        """Of each fine and each coarse histogram. They only fall as segments are found."""
        terms = [term for term in self.terms if isinstance(term, RankTerm)]
        n = len({term.event for term in terms}) * len(self.reader.names.models) * n_segments
        if n > _MOST_HISTOGRAMS or n_segments > MAX_SEGMENTS:
            raise ValueError(
                f"by gives at least {n_segments:,} segments. Partitions takes {MAX_SEGMENTS:,}, "
                f"and for ranking metrics {_MOST_HISTOGRAMS:,} segments times models. Pool the "
                "small ones, or split the job."
            )
        share = 1 << max(n - 1, 0).bit_length()
        # KS and average precision will be read again anyway.
        in_all = _FINE_IN_ALL if self.is_smooth or not self.can_reread else _FINE_IN_ALL // 4
        fine, coarse = _FINE_BINS, _COARSE_BINS
        if not self.can_reread:
            fine, coarse = _FINE_BINS_OF_STREAM, coarse * (1 if self.is_smooth else 4)
        return (
            max(min(fine, in_all // share), _FEWEST_FINE),
            max(min(coarse, _COARSE_IN_ALL // share), _FEWEST_COARSE),
        )


def scores_of(
    terms: Sequence[Term], sample: Sample, predictions: Sequence[Sequence[Array]]
) -> dict[Ranked, Scores]:
    """What the histograms take."""
    found: dict[Ranked, Scores] = {}
    for term, own in zip(terms, predictions, strict=True):
        if isinstance(term, RankTerm) and (term.event, 0) not in found:
            is_case = term.core.is_event(sample.outcome)
            for j, scores in enumerate(own):
                found[term.event, j] = Scores(
                    score_keys(scores), is_case, sample.unit, sample.weight
                )
    return found


def _learnt(traits: Traits) -> tuple[Any, ...]:
    """What a metric may learn from rows. The least of two is what holds for both."""
    low, high = traits.bounds
    return low, -high, traits.counts_trials, not traits.needs_cases


class SegmentTally:
    """The totals of one segment, or of all rows."""

    def __init__(self, *, is_grouped: bool) -> None:
        self.census, self.witnesses = Census(is_grouped=is_grouped), Witnesses()
        self.sums: dict[tuple[Hashable, Hashable], Array] = {}
        self.fine: dict[Ranked, Histogram] = {}
        self.coarse: dict[Ranked, Histogram] = {}

    def add_sums(self, sums: dict[tuple[Hashable, Hashable], Array]) -> None:
        for key, own in sums.items():
            self.sums[key] = self.sums[key] + own if key in self.sums else own

    def sums_of(self, owner: Hashable) -> dict[Hashable, Array]:
        return {key: own for (m, key), own in self.sums.items() if m == owner}

    def fit(self, keys: Any, fine: int, coarse: int) -> None:
        """Have histograms of these capacities for all `keys`."""
        for key in keys:
            self.fine.setdefault(key, Histogram(fine)).limit(fine)
            self.coarse.setdefault(key, Histogram(coarse, N_BUCKETS)).limit(coarse)


class Tally(Total):
    """The totals of every segment, and what is known of all rows together."""

    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        self.segments: dict[Level, SegmentTally] = {}
        self.values: dict[Level, Array] = {}
        self.orders = Orders()
        self.copies: dict[tuple[str, bool], str] = {}
        """By narrow model and whether it was read as a copy, the first place where that is so."""
        self.floors: dict[tuple[float, bool], str] = {}
        """Likewise, by where the log loss clips probabilities and whether any was."""
        self.ids = Smallest(_CHECKED_IDS)
        self.kinds: dict[str, dict[str, str]] = {}
        self.checksums: Counter[str] = Counter()
        self.certain_errors: Counter[tuple[int, str]] = Counter()
        self.traits: dict[int, tuple[Any, ...]] = {}

    def _note(self, other: "Reading | Tally", values: dict[Level, Array], ranked: Any) -> None:
        """What a piece and another tally add alike."""
        self.checksums.update(other.checksums)
        self.orders.absorb(other.orders)
        self.copies = other.copies | self.copies
        for (name, is_copy), place in self.copies.items():
            if is_copy and (name, False) in self.copies:
                raise partly_copied(name, place, self.copies[name, False])
        self.floors = other.floors | self.floors
        refuse_mixed_floors(self.floors)
        self.certain_errors.update(other.certain_errors)
        self.traits = {m: min(own, self.traits.get(m, own)) for m, own in other.traits.items()}
        self.values = values | self.values
        for level in self.values.keys() - self.segments.keys():
            self.segments[level] = SegmentTally(is_grouped=bool(self.plan.reader.names.groups))
        of_whole, of_others = map(self.plan.capacities, (1, len(self.segments) - 1))
        for level, segment in self.segments.items():
            segment.fit(ranked, *(of_whole if level is None else of_others))

    def _note_kind(self, argument: str, kind: str, place: str) -> None:
        self.kinds.setdefault(argument, {}).setdefault(kind, place)
        refuse_mixed_kinds(self.kinds[argument], argument)

    def steps(self, reading: Reading) -> list[Step]:
        parts = reading.parts
        self._note(reading, {part.level: part.values for part in parts}, parts[0].scores)
        for argument, (_, kind) in reading.rows.identities.items():
            self._note_kind(argument, kind, reading.place)
        histograms = [partial(self._add_scores, parts, key) for key in parts[0].scores]
        return [*histograms, partial(self._add_rest, reading)]

    def _add_scores(self, parts: list[Part], key: Ranked) -> None:
        for part in parts:
            self.segments[part.level].fine[key].add(part.scores[key])
            self.segments[part.level].coarse[key].add(part.scores[key])

    def _add_rest(self, reading: Reading) -> None:
        rows, reader = reading.rows, self.plan.reader
        is_numeric = reader.names.y is not None and rows.sample.outcome.values.dtype.kind in "biuf"
        has_amounts = is_numeric and not reader.has_classes
        for part in reading.parts:
            segment = self.segments[part.level]
            segment.add_sums(part.sums)
            segment.census.add(part.sample, part.unit, part.is_case, has_amounts=has_amounts)
            segment.witnesses.add_typical(reading.drawn, rows.sample.weight, part.rows)
        whole = self.segments[None].witnesses
        whole.add_others(rows, reading.drawn, has_amounts=has_amounts)
        if "ids" in rows.identities:
            place = np.broadcast_to(np.array(reading.place, dtype=object), rows.unit.shape)
            row = reading.first_row + np.arange(rows.unit.size)
            self.ids.add(rows.identities["ids"][0], columns={"place": place, "row": row})
            self._refuse_repeats()

    def absorb(self, other: Self) -> None:
        if not other.segments:
            return
        self._note(other, other.values, other.segments[None].fine)
        for argument, kinds in other.kinds.items():
            for kind, place in kinds.items():
                self._note_kind(argument, kind, place)
        self.ids.absorb(other.ids)
        self._refuse_repeats()
        for level, given in other.segments.items():
            segment = self.segments[level]
            segment.add_sums(given.sums)
            segment.census.absorb(given.census)
            segment.witnesses.absorb(given.witnesses)
            for key in given.fine:
                segment.fine[key].absorb(given.fine[key])
                segment.coarse[key].absorb(given.coarse[key])

    def _refuse_repeats(self) -> None:
        if (is_repeated := self.ids.count > 1).any():
            raise repeated_id(*(own[is_repeated.argmax()] for own in self.ids.columns.values()))
