"""Which models are compared, on which rows and by which metrics."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from .._boosting.libraries import require_validation_set
from .._cohort.cohort import Cohort, Sample
from .._cohort.columns import listing
from .._cohort.groups import group_columns
from .._cohort.support import segment_labels
from .._counts import Array
from .._inference.layout import Layout, Measure
from .._inference.options import Margins, read_aggregates, read_margins
from .._leaks.fit_params import argument_of
from .._leaks.nested import clone_model
from .._metrics.base import Metric, Usage
from .._metrics.rehearsal import rehearse
from .._metrics.scoring import expand_metrics, read_scoring
from .._predict.estimators import is_precomputed, read_estimators, require_fitted
from .._predict.fitted import Fitted
from .._predict.model import Model
from .._predict.precomputed import read_precomputed
from .._predict.runs import every_run, refuse_runs
from .inputs import assemble_cohort, indexable, named_predictions, plain_array

MAX_REPLICATES = 100_000_000
"""With its reports, a job of this size fits in 4 GiB: see benchmarks/at_the_limit.py."""
_OF_TABLES = 1000  # replicates, whose memory is that of one score's rows in tables and allowances
"""The most resamples times segments times metrics times models: 800 MB of scores."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Problem:
    """All that a run is asked about, checked.

    Attributes
    ----------
    estimators : dict
        By name; none where predictions are precomputed. For a refit, unfitted clones.
    model_of_side : list of int
        For each of ``layout.models``, its place in `models`. Two scorers may share one model.
    inputs : dict
        The arguments of ``fit`` as they were given, by name, but for `params`.
    source : ndarray or None
        The user's row behind each of the cohort's, where ``counts`` has dropped or repeated any.
    n_cells : int or None
        How many rows the user then gave.
    """

    estimators: dict[str, Any]
    models: Sequence[Model]
    model_of_side: list[int]
    cohort: Cohort
    metrics: list[Metric]
    layout: Layout
    margins: Margins | None
    inputs: dict[str, Any]
    params: dict[str, Any]
    allows_for_time: bool
    source: Array | None = None
    n_cells: int | None = None

    @property
    def params_of_scorers(self) -> set[str]:
        return {name for metric in self.metrics for name in metric.traits.requests} & set(
            self.params
        )

    def usage(self, **how: bool) -> Usage:
        """What the metrics are told when they are examined."""
        sample = self.cohort.sample
        inputs = self.inputs | self.params | sample.outcome.columns
        return Usage(sample.n_rows, inputs, n_cells=self.n_cells, **how)

    def layout_for(self, examined: Sequence[Metric]) -> Layout:
        """The layout, with the ranges that metrics have learnt from the predictions."""
        measures = list(self.layout.measures)
        for m, (before, after) in enumerate(zip(self.metrics, examined, strict=True)):
            if after.traits.bounds != before.traits.bounds:
                measures[m] = replace(measures[m], bounds=after.bounds_on(self.cohort.sample))
        return replace(self.layout, measures=measures)

    def check_size(self, n_resamples: int) -> None:
        """Raise if the replicates would not fit in memory."""
        has_lone_row = any(sample.outcome.count() == 1 for sample in self.cohort.samples[1:])
        check_size(self.layout, n_resamples, len(every_run(self.models)), has_lone_row=has_lone_row)


def check_size(
    layout: Layout, n_resamples: int, n_runs: int = 0, *, has_lone_row: bool = False
) -> None:
    """Raise if the replicates would not fit in memory, with the copies that are made of them."""
    segments, measures, n_models = len(layout.segments), len(layout.measures), len(layout.models)
    n_scores, times, why = max(layout.n_positions, n_runs), 1, ""
    if layout.by_pair or n_runs > n_models:
        times, why = 4, "Those of refits, folds and several runs count 4 times. "
    elif has_lone_row:
        times, why = 2, "With a segment of one row, which reports withhold, they count twice. "
    size = segments * measures * (times * n_resamples * n_scores + _OF_TABLES * n_models)
    if size > MAX_REPLICATES:
        raise ValueError(
            f"{n_resamples:,} resamples x {segments:,} segment(s) x {measures:,} metric(s) x "
            f"{n_scores:,} {'pair(s) of models' if layout.n_kinds > 1 else 'model(s)'} "
            f"is past the limit of {MAX_REPLICATES:,} replicates, which fit in 4 GiB. {why}"
            f"With {_OF_TABLES:,} more for each score's tables, they come to {size:,}. Lower "
            "n_resamples, or split the job: the same random_state gives the same resamples."
        )


def pose(
    estimators: Any,
    X: Any,
    y: Any,
    design: dict[str, Any],
    params: Any,
    *,
    is_refitted: bool,
    is_out_of_fold: bool = False,
    allows_for_time: bool = False,
    scoring: Any,
    pos_label: Any,
    labels: Any = None,
    baseline: Any = None,
    aggregate: Any = None,
    margin: Any = None,
    score_params: Any = None,
    source: Array | None = None,
    n_cells: int | None = None,
) -> Problem:
    """Check these arguments against each other. `design` holds the other columns of ``fit``."""
    if params is not None and not isinstance(params, Mapping):
        raise TypeError(f"params must be a dict of arguments for fit, got {params!r:.60}.")
    named = {} if is_precomputed(estimators) else read_estimators(estimators)
    if is_refitted:
        if not named:
            raise ValueError(
                "refit fits estimators, but precomputed predictions cannot be refitted. Pass the "
                "estimators, or refit=False; if the predictions are out of fold, with their cv."
            )
        named = {name: clone_model(estimator) for name, estimator in named.items()}
        for name, estimator in named.items():
            require_validation_set(name, estimator, map(argument_of, params or ()))
        X, y, design = indexable(X), plain_array(y), {k: plain_array(v) for k, v in design.items()}
    else:
        for name, estimator in named.items():
            require_fitted(name, estimator)
    fitted = [Fitted(name, estimator, X) for name, estimator in named.items()]
    models: Sequence[Model] = fitted or read_precomputed(X, labels)
    runs = every_run(models)
    entries = read_scoring(scoring, list(named.values()))
    metrics = expand_metrics(entries, [] if is_refitted else runs)
    if any(metric.traits.side_names for metric in metrics):
        refuse_runs(models, "ScorerPair takes one set of predictions a side. Use one metric.")
    is_split = is_refitted or is_out_of_fold
    if is_split and (fixed := [m.name for m in metrics if m.traits.is_distance]):
        raise ValueError(
            f"{listing(fixed)} cannot be used with refit or cv: on small test sets it is mostly "
            "noise, and pooling several fits hides how far each is off. Compare fitted models on "
            "held-out rows, or use 'log_loss', 'brier_score' or 'calibration_slope'."
        )
    names = [model.name for model in models]
    sides, model_of_side, position, metrics = _arrange_sides(names, metrics, baseline)
    cohort = assemble_cohort(
        X,
        y,
        runs,
        metrics,
        pos_label,
        labels,
        design,
        score_params,
        allows_for_time=allows_for_time,
        may_lack_predictions=is_out_of_fold,
    )
    for metric in metrics if is_refitted else ():
        rehearse(metric, cohort.sample.outcome)
    if is_split and design.get("groups") is not None:
        design = design | {"groups": _one_grouping(design["groups"], cohort)}
    if cohort.sample.weight is not None and "sample_weight" in map(argument_of, params or ()):
        raise ValueError(
            "Weights are given both in params and as sample_weight or exposure, which are used "
            "for fitting too. Pass them once."
        )
    measures = measures_of(metrics, cohort.sample, aggregate, cohort.sample.outcome.n_classes)
    return Problem(
        estimators=named,
        models=models,
        model_of_side=model_of_side,
        cohort=cohort,
        metrics=metrics,
        layout=Layout(segment_labels(cohort), measures, sides, position, by_pair=is_split),
        margins=read_margins(margin, measures),
        inputs=named_predictions(X, runs) | {"y": y} | design,
        params=dict(params or {}),
        allows_for_time=allows_for_time,
        source=source,
        n_cells=n_cells,
    )


def measures_of(
    metrics: Sequence[Metric], sample: Sample, aggregate: Any, n_classes: int
) -> list[Measure]:
    """What inference needs of the metrics, and then of the aggregates."""
    measures = [
        Measure(
            m.name,
            t.direction,
            m.bounds_on(sample),
            t.target,
            t.is_loss,
            t.has_winner,
            without_skill=t.without_skill(n_classes),
            base_name=t.base_name,
        )
        for m in metrics
        for t in [m.traits]
    ]
    return measures + read_aggregates(aggregate, measures)


def baseline_position(baseline: Any, sides: list[str]) -> int:
    """Where the ``baseline`` argument points."""
    if baseline is not None and str(baseline) not in sides:
        raise ValueError(f"baseline={baseline!r} is not among the models: {listing(sides, 20)}.")
    return 0 if baseline is None else sides.index(str(baseline))


def _one_grouping(groups: Any, cohort: Cohort) -> Any:
    """What splitters are given as `groups`: of nested columns, the outer one."""
    if cohort.crossed is not None:
        raise ValueError(
            "groups holds two columns that cross, so no split can keep the groups of both whole. "
            "Pass the one whose new members the models are to predict, or compare frozen models."
        )
    is_single = len(group_columns(groups, cohort.sample.n_rows)) == 1
    return groups if is_single and not isinstance(groups, Mapping) else cohort.sample.unit


def _arrange_sides(
    names: Sequence[str], metrics: Sequence[Metric], baseline: Any
) -> tuple[list[str], list[int], int, list[Metric]]:
    """What is compared: the sides' names, the model behind each, the baseline, and the metrics."""
    sides, model_of_side = list(names), list(range(len(names)))
    pairs = [metric for metric in metrics if metric.traits.side_names]
    if pairs and len(names) > 2:
        raise ValueError(f"ScorerPair takes one model or two, got {len(names)}: {listing(names)}.")
    if pairs and len(names) == 1:
        if len(pairs) < len(metrics):
            raise ValueError(
                "With one model, ScorerPair cannot stand beside a single metric, which would have "
                "nothing to be compared with. Run that metric in a comparison of its own."
            )
        sides = list(pairs[0].traits.side_names) if len(pairs) == 1 else ["first", "second"]
        model_of_side = [0, 0]
    position = baseline_position(baseline, sides)
    if len(names) == 2:
        metrics = [m.with_baseline(position) for m in metrics]
    return sides, model_of_side, position, list(metrics)
