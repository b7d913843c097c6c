"""The result of a comparison."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from .._notice import WHOLE_COHORT, Notice
from .choices import chosen, ranking_metric
from .curves import AT_HORIZONS, DECISION, STABILITY, Curve, CurveKey
from .decisions import tabulated_curve, tabulated_thresholds
from .methods import ResultMethods
from .records import (
    Archive,
    Design,
    MetricInfo,
    OutcomeInfo,
    Provenance,
    Replicates,
    SegmentInfo,
    Settings,
)
from .table import Tables
from .values import FrozenMap, Record, frozen, jsonable

MOST_RANKED = 2000
"""The most models for which a confidence set is stored, since it takes all their pairs."""


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class ComparisonResult(Record, ResultMethods):
    """All that a comparison found. It cannot be changed, and holds no rows.

    It comes from `read_json`, `compare_folds` or a fitted comparison's ``result_``, and has a
    comparison's tables (``results_``, ``scores_`` and the rest), reports, plots and `check`. Its
    tables hold only what a report may say.

    Attributes
    ----------
    models : tuple of str
        Their names, in order.
    baseline : str
        The model that the others are compared with.
    metrics : mapping
        By name, each metric's ``direction``, ``target``, ``margin``, ``relative_margin``, and for
        a censored one its ``base_name`` and ``horizon``; a net benefit has a ``threshold``.
    segments : mapping
        By label, each segment's ``column``, ``level``, ``is_window`` and the challengers that are
        ``unchanged`` there. The whole cohort is not among them.
    unchanged : tuple of str
        The challengers whose predictions are the baseline's on every row.
    provenance : record
        The ``seed``, ``date`` and library ``versions`` of the run, the ``fingerprint`` of all its
        inputs, and the ``data_fingerprint`` of its test data alone.
    notes : str, tuple or mapping
        The user's text for the report.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn_pairboot import PairedBootstrapComparison
    >>> losses = {"old": np.arange(100.0), "new": np.arange(100.0) / 2}
    >>> PairedBootstrapComparison(scoring="mean_loss", random_state=0).fit(losses).result_
    <ComparisonResult of 'old' (baseline), 'new' on mean_loss>
    """

    models: Sequence[str]
    baseline: str
    metrics: Mapping[str, MetricInfo]
    tables: Tables
    design: Design
    segments: Mapping[str, SegmentInfo] = field(default_factory=dict)
    settings: Settings = field(default_factory=Settings)
    outcome: OutcomeInfo = field(default_factory=OutcomeInfo)
    unchanged: Sequence[str] = ()
    confidence_sets: Mapping[str, Sequence[str]] = field(default_factory=FrozenMap)
    notices: Sequence[Notice] = ()
    provenance: Provenance = field(default_factory=Provenance)
    notes: Any = None
    replicates: Replicates | None = None
    curves: Sequence[Curve] = ()
    archive: Archive | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        notices = tuple(notice._replace(detail="") for notice in self.notices)
        vars(self).update(notes=frozen(jsonable(self.notes)), notices=notices)

    def __repr__(self) -> str:
        models = (repr(name) + " (baseline)" * (name == self.baseline) for name in self.models)
        return f"<ComparisonResult of {', '.join(models)} on {', '.join(self.metrics)}>"

    def _repr_html_(self) -> str:
        return self._as_fragment()

    def _as_result(self) -> "ComparisonResult":
        return self

    def confidence_set(self, metric: str | None = None) -> list[str]:
        """Name the models that cannot be told from the best, allowing for all pairs of them.

        Parameters
        ----------
        metric : str, default=None
            A metric or aggregate of this result; needed where there are several.

        Returns
        -------
        names : list of str
            In the models' order. It holds the truly best with the confidence level's probability.
        """
        name = ranking_metric(metric, {k: each.can_be_won for k, each in self.metrics.items()})
        if name not in self.confidence_sets:
            raise ValueError(
                "This result holds no confidence set. One is stored for refitted and "
                f"cross-validated comparisons of up to {MOST_RANKED:,} models, and not in reports "
                "of release 0.1.0. Ask the fitted comparison, or compare fewer models."
            )
        return list(self.confidence_sets[name])

    @property
    def challengers(self) -> list[str]:
        return [name for name in self.models if name != self.baseline]

    @property
    def segment_labels(self) -> list[str]:
        """The whole cohort's, then each segment's."""
        return [WHOLE_COHORT, *self.segments]

    def is_unchanged(self, model: str | None, segment: str) -> bool:
        """Whether a challenger's predictions are the baseline's on every row of a segment."""
        own = self.segments[segment].unchanged if segment in self.segments else ()
        return model in self.unchanged or model in own

    @cached_property
    def horizons(self) -> Mapping[str, Mapping[str, float]]:
        """The horizon of each censored metric, by the base name that a run of them shares."""
        runs: dict[str, dict[str, float]] = {}
        for name, metric in self.metrics.items():
            if metric.horizon is not None:
                runs.setdefault(metric.base_name or name, {})[name] = metric.horizon
        return frozen(runs)

    @cached_property
    def thresholds(self) -> Mapping[str, Mapping[str, float]]:
        """The same for the thresholds of net benefits, in ascending order."""
        runs: dict[str, dict[str, float]] = {}
        for name, metric in sorted(self.metrics.items(), key=lambda item: item[1].threshold or 0):
            if metric.threshold is not None:
                runs.setdefault(metric.base_name or name, {})[name] = metric.threshold
        return frozen(runs)

    @cached_property
    def runs(self) -> Mapping[str, Mapping[str, float]]:
        """Those of `horizons` and of `thresholds`."""
        return frozen({**self.horizons, **self.thresholds})

    def run_of(self, metric: str) -> str:
        """The name of the run that holds `metric`; its own, if it stands alone."""
        base = self.metrics[metric].base_name
        return base if base and len(self.runs.get(base, ())) > 1 else metric

    def chosen_metrics(self, given: Any) -> list[str]:
        """The metrics that `given` names. The name of a run stands for all its members."""
        runs = {name: self.run_of(name) for name in self.metrics}
        names = chosen(given, list(dict.fromkeys([*runs.values(), *runs])), "metric")
        return [name for name, run in runs.items() if name in names or run in names]

    def curve_keys(
        self, key: CurveKey, metrics: Sequence[str], *, is_brief: bool = False
    ) -> list[CurveKey]:
        """`key`; for a censored outcome, once for each target and horizon among `metrics`.

        Where those are all, a result that holds curves gives these. If `is_brief`, curves that
        have to be traced take only each target's last horizon.
        """
        is_by_horizon = self.outcome.kind == "censored" and not self.design.n_studies
        if not is_by_horizon or key.kind not in (*AT_HORIZONS, DECISION):
            return [key]
        if key.kind == DECISION:
            runs = list(self.thresholds.values())
            runs = [run for run in runs if run.keys() & metrics] or runs
            return [key._replace(metric=next(iter(run))) for run in runs] or [key]
        questions = {
            row["metric"]: (row["target"], row["landmark"], row["horizon"], row["censoring"])
            for row in self.tables.metric_support.overall
            if row["horizon"] not in (None, math.inf)
        }
        suited = [name for name in questions if key.kind in self.metrics[name].curve_kinds]
        source = {questions[name]: name for name in reversed([*suited, *questions])}
        if len(metrics) == len(self.metrics):
            if held := [c.key for c in self.curves if c.key._replace(metric=None) == key]:
                return held
            metrics = suited or metrics
        if is_brief:
            by_horizon = sorted(questions.keys() & metrics, key=lambda n: (questions[n][2], n))
            last = {questions[name][:2]: name for name in by_horizon}
            metrics = [name for name in metrics if name in last.values()]
        names = dict.fromkeys(source[questions[name]] for name in metrics if name in questions)
        return [key._replace(metric=name) for name in names] or [key]

    def curve(self, key: CurveKey) -> Curve:
        """A curve that the result holds, or an error that says why it does not."""
        if key.kind == DECISION and not self.design.n_studies and tabulated_thresholds(self, key):
            return tabulated_curve(self, key)
        key.check(self.design, self.outcome)
        for curve in self.curves:
            if curve.key == key:
                return curve
        if key.kind == STABILITY:
            raise key.refusal(
                f"needs the replicates, which were not stored{key.place}. Plot from the fitted "
                "comparison; its to_json(replicates=True) stores this plot for the whole cohort."
            )
        raise key.refusal(
            f"needs the rows, which a result does not hold, and this curve was not stored"
            f"{key.place}. Plot from the fitted comparison; its to_json(plots=[{key.kind!r}]) "
            "stores the curve of the whole cohort, in the default bins."
        )
