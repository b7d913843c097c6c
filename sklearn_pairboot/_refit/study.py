"""The comparison of procedures that are trained again in every resample."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.frozen import FrozenEstimator

from .._cohort.cohort import Cohort
from .._cohort.containers import frame_columns, is_frame
from .._cohort.dates import instants
from .._cohort.fingerprint import fingerprint
from .._counts import Array
from .._inference.diagnostics import FEWEST_UNITS
from .._inference.estimates import Estimates
from .._inference.layout import Layout
from .._inference.options import Margins
from .._inference.refit import FEWEST_REFITS, Refitted, TwoSided
from .._inference.tables import Table, variance_table
from .._leaks.guards import check_inner_splits
from .._metrics.base import Metric
from .._notice import Notice
from .._resampling.folds import Folds
from .._resampling.splits import GivenSplit, OutOfBag, Plan
from .._result.records import Design, Settings
from .._result.table import ResultTable
from .._run.base import Study
from .._run.settings import check_tails
from .._warning_filters import gathered
from .fitting import Recipe, find_shared_steps
from .folds import cross_validated
from .metadata import route
from .run import RefitRun
from .schemes import Collector, given_split, out_of_bag, require_defined
from .scoring import Scorer
from .task import Job

_QUESTION = "Which procedure is better when trained again on {}, and scored on new rows?"


@dataclass(eq=False, kw_only=True)
class RefitStudy(Study):
    """Keeps the plan and the scores; neither X nor any fitted model."""

    plan: Plan
    features: str
    """A digest of X."""
    tested_units: Array

    def iter_resamples(self) -> Iterator[tuple[Array, Array]]:
        return ((train.copy(), test.copy()) for train, test in self.plan.indices())

    def contents(self) -> list[Any]:
        return [np.frombuffer(self.features.encode(), np.uint8)]

    def results(self, settings: Settings) -> tuple[Estimates, Table]:
        check_method(settings, self.plan, self.design.resampling == ".632+")
        return super().results(settings)

    def variance(self) -> ResultTable:
        if not isinstance(self.evidence, TwoSided):
            return super().variance()
        layout = self.layout
        columns = layout.differences() if layout.challengers else layout.levels()
        return ResultTable(variance_table(layout, columns, *self.evidence.variances(columns)))

    @cached_property
    def cases(self) -> Array:
        """Counted on the test rows, since only they can carry a verdict."""
        cohort, tested = self.cohort, self.plan.tested
        rows = [np.arange(tested.size), *(segment.rows for segment in cohort.segments)]
        cases = np.full((len(rows), len(self.metrics), 2), np.nan)
        for s, own in enumerate(rows):
            if tested[own].any():
                sample = cohort.sample.take(own[tested[own]])
                cases[s] = [metric.count_cases(sample) or (np.nan,) * 2 for metric in self.metrics]
        return cases

    @cached_property
    def is_supported(self) -> Array:
        return super().is_supported & (self.tested_units >= FEWEST_UNITS)[:, None]


def check_method(settings: Settings, plan: Plan, is_blended: bool) -> None:
    """Raise unless the scheme can honour `settings`."""
    method = settings.method
    methods = ("auto", "percentile") if isinstance(plan, OutOfBag) else ("auto",)
    if method not in methods:
        raise ValueError(
            f"method={method!r} does not fit this refit scheme, whose replicates are not centred "
            f"on one fit and share their training rows. Use {' or '.join(map(repr, methods))}."
        )
    if (is_blended or method == "percentile") and plan.size >= FEWEST_REFITS:
        check_tails(settings.alpha, plan.size, "refit='cv'")


def make_job(
    estimators: Mapping[str, Any],
    X: Any,
    cohort: Cohort,
    metrics: list[Metric],
    behind: Sequence[int],
    *,
    params: Any,
    groups: Any,
    seed: int,
) -> Job:
    """What every resample needs, checked. `estimators` are clones."""
    for name, estimator in estimators.items():
        if not hasattr(estimator, "fit"):
            raise TypeError(f"Model {name!r} has no fit method, so it cannot be refitted.")
        check_inner_splits(name, estimator)
    arguments = route(estimators, params, cohort.sample.weight, groups, X)
    recipes = list(map(Recipe, estimators, estimators.values(), arguments))
    shape = getattr(X, "shape", None)
    for recipe in recipes:
        if recipe.is_pairwise and shape != (cohort.sample.n_rows,) * 2:
            raise ValueError(
                f"Model {recipe.name!r} takes a precomputed kernel or distances, so X must be a "
                f"square array with a column for each row; got {shape or type(X).__name__}."
            )
    find_shared_steps(recipes, cohort.sample)
    scorer = Scorer(metrics, cohort.sample, [segment.rows for segment in cohort.segments])
    return Job(X, recipes, behind, scorer, seed)


def run_refit(
    run: RefitRun,
    plan: Plan,
    cohort: Cohort,
    layout: Layout,
    margins: Margins | None,
    refit: Any,
    method: str,
) -> RefitStudy:
    """Fit and score every resample."""
    job, collector = run.job, Collector(run, cohort, layout)
    features = fingerprint(cohort, _columns(job.X))
    evidence: Refitted
    # Held throughout, so that the warning filters are restored however threads interleave.
    with gathered():
        if isinstance(plan, Folds):
            evidence = cross_validated(collector, plan)
        elif isinstance(plan, GivenSplit):
            evidence = given_split(collector, plan)
        else:
            assert isinstance(plan, OutOfBag)
            evidence = out_of_bag(collector, plan, is_blended=refit == ".632+")
    require_defined(collector, evidence.estimates, collector.reasons)
    frozen = [r.name for r in job.recipes if isinstance(r.estimator, FrozenEstimator)]
    refitted = tuple(recipe.name for recipe in job.recipes if recipe.name not in frozen)
    design = replace(_describe(plan, refit, method), refitted=refitted, frozen=tuple(frozen))
    tested_units = collector.tested_units(plan)
    notices = [*run.notices(), *collector.notices]
    notices += [note for m in job.scorer.metrics for note in m.notices(cohort.sample, [])]
    notices += _plan_notices(plan, cohort, evidence, layout, tested_units)
    return RefitStudy(
        cohort=cohort,
        metrics=list(job.scorer.metrics),
        layout=layout,
        margins=margins,
        evidence=evidence,
        reasons=collector.reasons,
        notices=notices,
        design=design,
        unchanged=[j for j in layout.challengers if j not in collector.changed],
        plan=plan,
        features=features,
        tested_units=tested_units,
    )


def _columns(X: Any) -> Iterable[Any]:
    """The values of X, alike for a table and an array."""
    if sparse.issparse(X):
        return [X.data, X.indices, X.indptr]
    if is_frame(X):
        return (np.asarray(column) for _, column in frame_columns(X))
    values = X if isinstance(X, np.ndarray) else np.array(X, dtype=object)
    return values.T if values.ndim == 2 else [values]


def _describe(plan: Plan, refit: Any, method: str) -> Design:
    if isinstance(plan, Folds):
        share = 1 / (1 + plan.test_ratio)
        return Design(
            resampling="cross-validation",
            question=_QUESTION.format(f"data like these ({share:.0%} as many rows)"),
            interval=f"Corrected t interval from {plan.size} folds of {plan.description}, on "
            f"{plan.freedom} degrees of freedom; segments use each repeat's pooled predictions.",
        )
    if isinstance(plan, GivenSplit):
        return Design(
            resampling="given split",
            question=_QUESTION.format("rows like these training rows"),
            interval="t interval around the original fits' score, whose variance adds what "
            "comes of the training rows and of the test rows, each bootstrapped.",
            training_rows=int(plan.train.size),
            test_rows=int(plan.test.size),
        )
    if refit == ".632+":
        return Design(
            resampling=".632+",
            has_percentile_ends=True,
            question=_QUESTION.format("data of this kind and size"),
            interval="Percentiles of the out-of-bag scores, each blended with the apparent "
            "score by the .632+ rule"
            + ("." if method == "percentile" else ", and no narrower than the test rows allow."),
        )
    return Design(
        resampling="out-of-bag",
        has_percentile_ends=method == "percentile",
        question=_QUESTION.format("data of this kind and size"),
        interval="Percentiles of the out-of-bag scores."
        if method == "percentile"
        else "t interval for the mean out-of-bag score, moved in favour of the less stable model, "
        "since each fit sees only 63% of the units.",
    )


def _plan_notices(
    plan: Plan, cohort: Cohort, evidence: Refitted, layout: Layout, tested_units: Array
) -> Iterator[Notice]:
    if plan.size < evidence.fewest:
        message = (
            f"{plan.size} resamples yield estimates, but no interval or verdict. Use at least "
            f"{evidence.fewest}."
        )
        yield Notice("few_resamples", message)
    for s in np.flatnonzero((tested_units < FEWEST_UNITS) & (not plan.tested.all())):
        message = (
            f"Only {tested_units[s]} {cohort.unit_name}(s) are ever test rows, so there is no "
            "verdict. Test on more, or pool segments."
        )
        yield Notice("few_test_units", message, layout.segments[s])
    if cohort.dates is not None:
        when = instants(cohort.dates)
        if any(s.test.size and when[s.train].max() > when[s.test].min() for s in plan):
            message = (
                "Models are trained on rows dated after rows that they are scored on, which "
                "flatters any that can learn a trend. Sort by date and pass refit='cv' with "
                "cv=TimeSeriesSplit(), or refit=True with one split in time."
            )
            yield Notice("trains_on_future", message)
