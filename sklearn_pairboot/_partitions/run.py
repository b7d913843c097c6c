"""A comparison of `Partitions`: check the arguments on the first rows, then read all."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from .._arguments.problem import Problem, pose
from .._cohort.columns import factorize, listing
from .._counts import Array
from .._metrics.base import Metric
from .._metrics.scoring import expand_metrics, read_scoring
from .._parallel import Workers
from .._predict.model import PREDICT
from .._predict.precomputed import read_precomputed
from .._resampling.schemes import Purpose, stream
from .arrow import codes_of, values_of
from .names import Names, read_names
from .orders import Orders
from .pieces import Job, Piece, Source, Step, Total
from .readers import open_source
from .replicates import conclude
from .rows import RowReader, refuse_mixed_kinds, repeated_id
from .smallest import join_columns
from .source import Partitions
from .study import ScannedStudy
from .tally import Plan
from .terms import RankTerm, term_of
from .witnesses import BUCKET

MOST_IN_MEMORY = 1_000_000
"""So many rows are compared as any others are."""
_KEPT_FOR_AUC = 2**28  # bytes of a stream; it seldom needs a second pass
_TRIAL_ROWS = 2000
_MOST_CLASSES = 1000


class Question(NamedTuple):
    """The comparison's parameters that say what to measure, by their names in `pose`."""

    scoring: Any
    pos_label: Any
    labels: Any
    baseline: Any
    aggregate: Any
    margin: Any


@dataclass
class Scan:
    """A source whose `head` has been read. If it `is_small`, that is all of it."""

    source: Source
    plan: Plan
    head: list[Piece]
    is_small: bool
    question: Question
    seed: int
    workers: Workers

    def in_memory(self) -> tuple[Any, Any, dict[str, Any], dict[str, Array] | None]:
        """X, y, the design and ``score_params``; with groups or ids, in an order of their own."""
        names, parts, keys, ids = self.plan.reader.names, [], [], []
        kinds: dict[str, dict[str, str]] = {"groups": {}, "ids": {}}
        orders = Orders()
        for piece in self.head:
            rows = self.plan.predict(piece, self.plan.terms)[0]
            orders.absorb(Orders.of(rows.table, names.by))
            for argument, (_, kind) in rows.identities.items():
                kinds[argument].setdefault(kind, piece.place)
                refuse_mixed_kinds(kinds[argument], argument)
            others = {k: values_of(rows.table[k]) for k in names.every if k not in rows.columns}
            parts.append(rows.columns | others)
            keys.append([self.plan.digest(rows)[0], rows.unit])
            ids += [rows.identities["ids"][0]] if names.ids else []
        if ids and (is_repeated := pd.Index(np.concatenate(ids)).duplicated()).any():
            row = int(is_repeated.argmax())
            for piece, own in zip(self.head, ids, strict=True):
                if row < own.size:
                    raise repeated_id(piece.place, piece.first_row + row)
                row -= own.size
        is_identified = names.groups is not None or names.ids is not None
        order = np.lexsort(np.hstack(keys)) if is_identified else slice(None)
        columns = join_columns(parts, order)
        X, y, design, score_params = _arguments(names, columns)
        design["by"] = {name: orders.apply(name, columns[name]) for name in names.by} or None
        design["ids"] = None if names.ids is None else columns[names.ids]
        if names.groups is not None:
            design["groups"] = np.hstack(keys)[1][order]
        return X, y, design, score_params

    def run(self, n_resamples: int) -> ScannedStudy:
        self._try_arguments(n_resamples)
        self.head.clear()
        if any(isinstance(term, RankTerm) for term in self.plan.terms):
            self.source.keep(_KEPT_FOR_AUC if self.plan.is_smooth else np.inf)
        tally = self.source.add_up(self.plan.job(), self.workers)
        whole, names = tally.segments[None], self.plan.reader.names
        if not whole.census.weight:
            name = "sample_weight" if names.sample_weight else "exposure"
            raise ValueError(f"{name} is zero in all rows, so there is nothing to score.")
        if np.count_nonzero(whole.census.by_bucket) < 2:
            raise ValueError(
                "groups holds only one group with weight, so every resample would be the same. "
                "Pass the units that vary, or leave groups out if the rows are independent."
            )
        columns, weights = whole.witnesses.cohort(whole.census.weight)
        problem = self._pose(columns)
        outcome = problem.cohort.sample.outcome
        if whole.witnesses.has_numbers and outcome.positive is not None and outcome.numbers.min():
            raise ValueError(
                "y holds the classes -1 and 1, but its first rows hold only one, and were read as "
                "numbers. Pass labels=[-1, 1]."
            )
        problem.cohort.sample.unit = columns[BUCKET].astype(np.uint32)
        return conclude(tally, problem, weights, self.source, n_resamples, self.seed, self.workers)

    def _try_arguments(self, n_resamples: int) -> None:
        """Raise now, and not after the scan, for options that do not fit the data."""
        piece = self.head[0]
        first = piece._replace(load=partial(piece.load().slice, 0, _TRIAL_ROWS))
        reader, rows = self.plan.reader, self.plan.predict(first, self.plan.terms)[0]
        names, columns = reader.names, dict(rows.columns)
        for name in filter(None, [names.sample_weight, names.exposure]):
            columns[name] = np.ones(rows.sample.n_rows)  # these few may have none
        # With a row of each known class, and at least two.
        more = np.zeros(max(len(reader.classes), 1), np.intp)
        columns = {name: np.concatenate([own, own[more]]) for name, own in columns.items()}
        if names.y is not None and reader.has_classes:
            columns[names.y] = np.array([*columns[names.y][: -more.size], *reader.classes], object)
        self._pose(columns).check_size(n_resamples)

    def _pose(self, columns: Mapping[str, Array]) -> Problem:
        X, y, design, score_params = _arguments(self.plan.reader.names, columns)
        return pose(
            "precomputed",
            X,
            y,
            design,
            None,
            is_refitted=False,
            score_params=score_params,
            **self.question._asdict(),
        )


def _arguments(
    names: Names, columns: Mapping[str, Array]
) -> tuple[Any, Any, dict[str, Any], dict[str, Array] | None]:
    given = {"y": names.y, "sample_weight": names.sample_weight, "exposure": names.exposure}
    design = {key: None if name is None else columns[name] for key, name in given.items()}
    score_params = {key: columns[name] for key, name in names.score_params.items()} or None
    return names.predictions(columns), design.pop("y"), design, score_params


def open_partitions(
    partitions: Partitions,
    y: Any,
    design: Mapping[str, Any],
    score_params: Any,
    question: Question,
    seed: int,
    workers: Workers,
) -> Scan:
    """`design` holds the other columns of ``fit``."""
    names = read_names(partitions, y, design, score_params)
    entries = read_scoring(question.scoring)
    unread = names.predictions(dict.fromkeys(names.of_models, np.zeros(2)))
    metrics = expand_metrics(entries, read_precomputed(unread))
    terms = [term_of(metric) for metric in metrics]
    _check_needs(metrics, names)
    source = open_source(partitions, names.every)
    head, is_small = source.head(MOST_IN_MEMORY)
    if not head:
        once = "" if source.can_reread else " A stream can be read only once: open it again."
        raise ValueError(f"The source of Partitions has no rows.{once}")
    is_told = question.pos_label is not None or question.labels is not None
    needs = {metric.traits.needs for metric in metrics}
    reader = RowReader(
        names=names,
        has_classes=True if "classes" in needs or is_told else None if "any" in needs else False,
        pos_label=question.pos_label,
        labels=question.labels,
        salt=stream(seed, Purpose.BUCKETS).integers(2**64, dtype=np.uint64),
    )
    if names.y is not None and reader.has_classes is not False:
        reader = _with_classes(reader, metrics, head, None if is_small else source, workers)
    plan = Plan(reader, terms, source.can_reread)
    return Scan(source, plan, head, is_small, question, seed, workers)


def _check_needs(metrics: Sequence[Metric], names: Names) -> None:
    for metric in metrics:
        if names.y is None and metric.traits.needs != "nothing":
            raise ValueError(f"{metric.name!r} requires y: pass the name of the outcome's column.")
        if names.exposure is not None and metric.traits.needs == "classes":
            raise ValueError(
                f"exposure turns totals into rates, but {metric.name!r} scores classes. To weight "
                "rows, pass sample_weight instead."
            )
        if missing := [k for k in metric.traits.needed_columns if k not in names.score_params]:
            raise ValueError(
                f"{metric.name!r} needs {listing(missing)}. Name the column of each, as in "
                f"score_params={{{missing[0]!r}: {missing[0]!r}}}."
            )


class _Labels(Total):
    """The distinct values of y, as far as they can be classes."""

    def __init__(self) -> None:
        self.found: dict[Any, None] = {}

    def steps(self, reading: list[Any]) -> list[Step]:
        self.found |= dict.fromkeys(reading if len(self.found) <= _MOST_CLASSES else ())
        return []

    def absorb(self, other: Self) -> None:
        self.steps(list(other.found))


def _labels_in(name: str, piece: Piece) -> list[Any]:
    distinct = codes_of(piece.load()[name])[1][: _MOST_CLASSES + 1]
    labels = factorize(distinct, "y", allow_missing=True)[1].tolist()
    # What can be no class is refused when its piece is read, with its row.
    return [own for own in labels if not isinstance(own, float) or own.is_integer()]


def _with_classes(
    reader: RowReader,
    metrics: Sequence[Metric],
    head: Sequence[Piece],
    rest: Source | None,
    workers: Workers,
) -> RowReader:
    """Know the classes that a piece may lack, but must have to be read as the others are."""
    assert reader.names.y is not None
    read = partial(_labels_in, reader.names.y)
    told = [reader.pos_label, *(metric.traits.pos_label for metric in metrics)]
    told += [] if reader.labels is None else list(reader.labels)
    seen = [label for piece in head for label in read(piece)]
    classes = _completed(seen)
    if reader.has_classes is None and not any(isinstance(label, str) for label in classes):
        return replace(reader, classes=tuple(classes) if len(classes) == 2 else ())
    reads_labels = any(metric.traits.methods == PREDICT for metric in metrics)
    has_columns = any(len(own) > 1 for own in reader.names.models.values())
    is_open = reader.labels is None and (len(classes) < 2 or reads_labels or has_columns)
    if rest is not None and rest.can_reread and is_open:
        classes = _completed(list(rest.add_up(Job(_Labels, read), workers).found))
    if len(classes) < 2 or reader.labels is not None:
        classes = list(dict.fromkeys([*classes, *(own for own in told if own is not None)]))
    if len(classes) == 1 and classes != [1] and rest is not None and not rest.can_reread:
        raise ValueError(
            f"y holds only the class {listing(classes)} in the first rows of the stream. List all "
            "classes in labels."
        )
    if len(classes) > _MOST_CLASSES:
        raise ValueError(f"y holds more than {_MOST_CLASSES:,} classes, the limit of Partitions.")
    reads_scores = any(metric.traits.methods != PREDICT for metric in metrics)
    if reads_scores and not has_columns and len(classes) > 1:
        # Any other is refused where it stands.
        usual = [pair for pair in ((0, 1), (-1, 1)) if set(pair) <= set(classes)]
        classes = [own for own in classes if own in usual[0]] if usual else classes[:2]
        return replace(reader, classes=tuple(classes), must_be_binary=True)
    return replace(reader, classes=tuple(classes))


def _completed(seen: Sequence[Any]) -> list[Any]:
    classes = list(dict.fromkeys(seen))
    for pair in ([0, 1], [-1, 1]):
        if classes == pair[:1]:  # a 1 alone could belong to either
            return [type(classes[0])(label) for label in pair]
    return classes
