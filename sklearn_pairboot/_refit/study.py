"""The comparison of procedures that are trained again in every resample."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.frozen import FrozenEstimator

from .._arguments.problem import Problem
from .._cohort.containers import frame_columns, is_frame
from .._cohort.dates import instants
from .._cohort.fingerprint import fingerprint
from .._counts import Array
from .._findings.study import Study
from .._inference.diagnostics import FEWEST_UNITS
from .._inference.estimates import Estimates
from .._inference.layout import Layout
from .._inference.refit import Refitted
from .._inference.tables import TableColumns
from .._leaks.nested import release, seeded_globally
from .._leaks.refusals import check_inner_splits, refusing
from .._notice import Notice
from .._parallel import Workers
from .._result.records import Replicates, Settings
from .._result.table import ResultTable
from .._warning_filters import gathered
from .assessor import Assessor
from .collector import Collector
from .details import Detail, FoldTables
from .fitting import Fitter, Recipe, find_shared_steps
from .heats import Course, Heats
from .held_out import HeldOut
from .metadata import route
from .run import RefitRun
from .schemes.base import RefitScheme
from .task import RefitJob
from .trial import check_validation_sets, examine_scorers


@dataclass(eq=False, kw_only=True)
class RefitStudy(Study):
    """Keeps the splits and the scores; neither X nor any fitted model."""

    evidence: Refitted
    scheme: RefitScheme
    features: str
    """A digest of X."""
    fold_tables: FoldTables = field(default_factory=FoldTables)
    is_sound: Array = field(default_factory=lambda: np.ones((1, 1), dtype=bool))
    """By measure and model, False where given scores can carry no verdict."""

    def iter_resamples(self) -> Iterator[tuple[Array, Array]]:
        return ((train.copy(), test.copy()) for train, test in self.scheme.indices())

    def contents(self) -> list[Any]:
        return [np.frombuffer(self.features.encode(), np.uint8)]

    def choosing_and_scoring(self) -> tuple[Array, Array]:
        return self.evidence.choosing_and_scoring()

    def results(self, settings: Settings) -> tuple[Estimates, TableColumns]:
        self.scheme.check(settings, self.metrics)
        return super().results(settings)

    def findings(
        self, settings: Settings
    ) -> tuple[dict[str, ResultTable], list[Notice], Replicates]:
        tables, notices, replicates = super().findings(settings)
        for j, notice in enumerate(notices if self.design.n_fits else ()):
            if notice.code == "monte_carlo_error":
                notices[j] = notice._replace(message=f"{notice.message} First pass race=False.")
        return tables, notices, replicates

    @cached_property
    def cases(self) -> Array:
        """Counted on the test rows, since only they can carry a verdict."""
        cases = np.full((len(self.layout.segments), len(self.metrics), 2), np.nan)
        for s, rows in enumerate(self.scheme.tested_rows()):
            if rows.size:
                sample = self.cohort.sample.take(rows)
                cases[s] = [metric.count_cases(sample) or (np.nan,) * 2 for metric in self.metrics]
        return cases

    @cached_property
    def is_supported(self) -> Array:
        return super().is_supported & (self.scheme.tested_units >= FEWEST_UNITS)[:, None]

    def can_judge(self, method: str) -> Array:
        return super().can_judge(method) & self.is_sound

    def can_rank(self, method: str) -> Array:
        # A procedure that learns the reverse of y is not misread but bad, and must not be chosen.
        has_enough = self.has_enough(method)[:, :, None]
        return np.broadcast_to(has_enough & self.is_sound, self.is_trusted.shape)


Referee = Callable[[RefitStudy, Course], Array]
"""From a race so far, each model's number of folds. If none rises it is over, and recorded."""


def run_refit(
    problem: Problem,
    scheme: RefitScheme,
    settings: Settings,
    memory: Any,
    seed: int,
    workers: Workers,
    details: frozenset[Detail] = frozenset(),
    referee: Referee | None = None,
) -> RefitStudy:
    """Check all that can be checked, then fit and score the resamples."""
    cohort, sample = problem.cohort, problem.cohort.sample
    scheme.check(settings, problem.metrics)
    scheme.check_size(problem)
    recipes = _recipes(problem)
    find_shared_steps(recipes, sample)
    assessor = Assessor(problem.metrics, sample, [segment.rows for segment in cohort.segments])
    job = RefitJob(problem.inputs["X"], recipes, problem.model_of_side, assessor, seed, details)
    check_validation_sets(job, scheme.tested)
    course = referee and scheme.course()
    run = (Heats if course else RefitRun)(job, memory, workers)
    with closing(run):
        examine_scorers(run, scheme, problem.usage(is_frozen=False, shuffles=scheme.shuffles))
        run.check_memory(next(iter(scheme)))
        features = fingerprint(cohort, _columns(job.X))
        if referee and course and isinstance(run, Heats):
            run.n_fits = np.full(len(recipes), course.stops[0])
            while True:
                so_far = scheme.first(int(run.n_fits.max()))
                study = collect_study(problem, so_far, run, settings, features)
                study.evidence.n_fits = run.n_fits
                if np.array_equal(more := referee(study, course), run.n_fits):
                    break
                run.n_fits = more
        else:
            study = collect_study(problem, scheme, run, settings, features)
    study.notices[:0] = run.notices()
    return study


def collect_study(
    problem: Problem, scheme: RefitScheme, run: RefitRun, settings: Settings, features: str
) -> RefitStudy:
    """What the scheme makes of the resamples of `run`."""
    cohort, layout, sample = problem.cohort, problem.layout, problem.cohort.sample
    assessor, recipes, seed = run.job.assessor, run.job.recipes, run.job.seed
    held_out = HeldOut(assessor, cohort.period if scheme.time_order is None else None, seed)
    collector = Collector(run, layout, held_out)
    # Held throughout, so that the warning filters are restored however threads interleave.
    with gathered():
        evidence = scheme.collect(collector)
    layout = collector.layout
    collector.require_defined(evidence.estimates, collector.reasons)
    own = layout.own(evidence.estimates)[:, : len(assessor.metrics)]
    evidence.allowances = [
        *held_out.allowances(layout, own, run.workers.n_jobs),
        *evidence.allowances,
    ]
    tested = np.flatnonzero(scheme.tested_units).tolist()
    unchanged = {(s, j) for s in tested for j in layout.challengers} - collector.changed
    evidence.allowances = [*held_out.exact_limits(layout, unchanged), *evidence.allowances]
    frozen = tuple(r.name for r in recipes if isinstance(r.estimator, FrozenEstimator))
    refitted = tuple(r.name for r in recipes if r.name not in frozen)
    notices = [*collector.notices, *collector.doubts.values()]
    notices += [notice for metric in assessor.metrics for notice in metric.notices(sample, [])]
    return RefitStudy(
        cohort=cohort,
        metrics=list(assessor.metrics),
        layout=layout,
        margins=problem.margins,
        evidence=evidence,
        reasons=collector.reasons,
        notices=[*notices, *_scheme_notices(scheme, evidence, layout)],
        design=replace(
            scheme.describe(settings.method),
            refitted=refitted,
            frozen=frozen,
            training_share=scheme.training_share(),
            counts_as_weights=scheme.counts_as_weights,
        ),
        unchanged=unchanged,
        scheme=scheme,
        features=features,
        fold_tables=run.tables,
    )


def fit_on_all_rows(problem: Problem, name: str, seed: int) -> Any:
    """One model, fitted as in the resamples: weighted, seeded, and with its groups whole."""
    [recipe] = (recipe for recipe in _recipes(problem) if recipe.name == name)
    sample = problem.cohort.sample
    # The user will predict from a kernel that has a column for every row.
    rows = np.arange(sample.n_rows) if recipe.is_pairwise else sample.weighted_rows()
    with seeded_globally(seed, 0), refusing(name):
        fitter = Fitter(problem.inputs["X"], sample, rows, rows[:1], seed, 0)
        return release(fitter.fit(recipe).estimator)


def _recipes(problem: Problem) -> list[Recipe]:
    estimators, sample, X = problem.estimators, problem.cohort.sample, problem.inputs["X"]
    has_groups = bool(np.bincount(sample.unit[sample.weighted_rows()]).max() > 1)
    for name, estimator in estimators.items():
        if not hasattr(estimator, "fit"):
            raise TypeError(f"Model {name!r} has no fit method, so it cannot be refitted.")
        check_inner_splits(name, estimator, has_groups)
    arguments = route(problem)
    recipes = list(map(Recipe, estimators, estimators.values(), arguments))
    shape = getattr(X, "shape", None)
    for recipe in recipes:
        if recipe.is_pairwise and shape != (sample.n_rows,) * 2:
            raise ValueError(
                f"Model {recipe.name!r} takes a precomputed kernel or distances, so X must be a "
                f"square array with a column for each row; got {shape or type(X).__name__}."
            )
    return recipes


def _columns(X: Any) -> Iterable[Any]:
    """The values of X, alike for a table and an array."""
    if sparse.issparse(X):
        return [X.data, X.indices, X.indptr]
    if is_frame(X):
        return (np.asarray(column) for _, column in frame_columns(X))
    values = X if isinstance(X, np.ndarray) else np.array(X, dtype=object)
    return values.T if values.ndim == 2 else [values]


def option_notices(
    scheme: RefitScheme, n_resamples: int | None, forgets_seed: bool, seed: int
) -> Iterator[Notice]:
    """Options that had less effect than the user will expect."""
    if n_resamples not in (None, scheme.size):
        message = (
            f"n_resamples={n_resamples}, but there are only these {scheme.size} splits, and each "
            "was used once. To repeat folds, pass as cv a number below that of the units."
        )
        yield Notice("unused_n_resamples", message)
    if forgets_seed:
        message = (
            "memory was given without a random_state, so the next run draws other resamples and "
            f"reuses nothing. Pass random_state={seed} to resume or extend this one."
        )
        yield Notice("unseeded_memory", message)


def _scheme_notices(scheme: RefitScheme, evidence: Refitted, layout: Layout) -> Iterator[Notice]:
    cohort, tested_units = scheme.cohort, scheme.tested_units
    if scheme.size < evidence.fewest:
        message = (
            f"{scheme.size} resamples yield estimates, but no interval or verdict. Use at least "
            f"{evidence.fewest}."
        )
        yield Notice("few_resamples", message)
    for s in np.flatnonzero(
        (tested_units < FEWEST_UNITS) & (scheme.tested != scheme.has_weight).any()
    ):
        message = (
            f"Only {tested_units[s]} {cohort.unit_name}(s) are ever test rows, so there is no "
            "verdict. Test on more, or pool segments."
        )
        yield Notice("few_test_units", message, layout.segments[s])
    if cohort.dates is not None:
        when = instants(cohort.dates)
        if any(s.test.size and when[s.train].max() > when[s.test].min() for s in scheme):
            message = (
                "Models are trained on rows dated after rows that they are scored on, which "
                "flatters any that can learn a trend. Sort by date and pass "
                "cv=TimeSeriesSplit(), or one split in time, with refit=True."
            )
            yield Notice("trains_on_future", message)
