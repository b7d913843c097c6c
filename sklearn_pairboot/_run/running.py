"""From a comparison's options and data to a finished study: all checks first, then the work."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from .._cohort.cohort import Cohort
from .._frozen.study import check_analytic, run_frozen
from .._inference.evidence import ANALYTIC_METHODS
from .._inference.options import read_margins
from .._leaks.nested import clone_model, release, seeded_globally
from .._metrics.base import Usage
from .._metrics.scoring import expand_metrics, read_scoring
from .._notice import Notice
from .._predict.estimators import is_precomputed, name_estimators, read_estimators
from .._predict.fitted import Fitted
from .._refit.fitting import Fitter
from .._refit.options import check_metrics, count_refits, make_plan
from .._refit.run import RefitRun
from .._refit.store import read_memory
from .._refit.study import check_method, make_job, run_refit
from .._refit.trial import check_validation_sets, examine_scorers
from .._resampling.blocks import Blocks
from .base import Study
from .inputs import (
    arrange_sides,
    assemble_cohort,
    indexable,
    lay_out,
    named_predictions,
    plain_array,
    read_models,
)
from .settings import count_resamples, read_settings


class Options(NamedTuple):
    """The constructor's arguments that decide a study."""

    estimators: Any
    scoring: Any
    baseline: Any
    pos_label: Any
    labels: Any
    cv: Any
    refit: Any
    resampling: Any
    n_resamples: Any
    method: Any
    confidence_level: Any
    simultaneous: Any
    margin: Any
    aggregate: Any
    n_jobs: Any
    random_state: Any
    memory: Any
    verbose: Any

    def settings(self, size: int) -> Settings:
        return read_settings(self.method, self.confidence_level, self.simultaneous, size)


def compare_frozen(
    options: Options, X: Any, y: Any, design: dict[str, Any], params: Any, seed: int
) -> tuple[Study, Settings]:
    """Compare fixed predictions."""
    for name, value in {
        "cv": options.cv,
        "params": params or None,
        "memory": options.memory,
    }.items():
        if value is not None:
            raise ValueError(
                f"{name} is for refitting, but refit=False fits nothing. Pass refit='cv' or "
                f"refit=True, or leave {name} out."
            )
    size = count_resamples(options.n_resamples, options.resampling)
    settings = options.settings(size)
    models = read_models(options.estimators, X, options.labels)
    entries = read_scoring(options.scoring, [e for _, e in name_estimators(options.estimators)])
    sides, behind, baseline, metrics = arrange_sides(
        [model.name for model in models], expand_metrics(entries, models), options.baseline
    )
    cohort = assemble_cohort(X, y, models, metrics, options.pos_label, options.labels, design)
    if in_blocks := isinstance(options.resampling, Blocks):
        cohort = options.resampling.by_period(cohort)
    if settings.method in ANALYTIC_METHODS:
        check_analytic(settings.method, cohort, metrics, in_blocks)
    layout = lay_out(cohort, metrics, sides, baseline, options.aggregate, size)
    study = run_frozen(
        cohort,
        [models[position] for position in behind],
        metrics,
        layout,
        read_margins(options.margin, layout.measures),
        inputs=named_predictions(X, models) | {"y": y} | design,
        resampling=options.resampling,
        n_resamples=size,
        seed=seed,
        n_jobs=options.n_jobs,
        verbose=options.verbose,
    )
    return study, settings


def compare_refitted(
    options: Options, X: Any, y: Any, design: dict[str, Any], params: Any, seed: int
) -> tuple[Study, Settings]:
    """Compare procedures, fitting them again in every resample."""
    design = {name: plain_array(value) for name, value in design.items()}
    refit, groups = options.refit, design["groups"]
    if is_precomputed(options.estimators):
        raise ValueError(
            f"refit={refit!r} fits estimators, but precomputed predictions cannot be refitted. "
            "Pass the estimators, or refit=False."
        )
    size = count_refits(refit, options.cv, options.resampling, options.n_resamples)
    settings, memory = options.settings(size), read_memory(options.memory)
    estimators = {k: clone_model(e) for k, e in read_estimators(options.estimators).items()}
    entries = read_scoring(options.scoring, list(estimators.values()))
    sides, behind, baseline, metrics = arrange_sides(
        list(estimators), expand_metrics(entries, []), options.baseline
    )
    check_metrics(refit, metrics)
    X, y = indexable(X), plain_array(y)
    models = [Fitted(name, estimator, X) for name, estimator in estimators.items()]
    cohort = assemble_cohort(X, y, models, metrics, options.pos_label, options.labels, design)
    plan = make_plan(
        refit,
        options.cv,
        X,
        cohort,
        groups=groups,
        resampling=options.resampling,
        size=size,
        seed=seed,
    )
    check_method(settings, plan, refit == ".632+")
    layout = lay_out(cohort, metrics, sides, baseline, options.aggregate, plan.size)
    margins = read_margins(options.margin, layout.measures)
    job = make_job(estimators, X, cohort, metrics, behind, params=params, groups=groups, seed=seed)
    check_validation_sets(job, plan.tested)
    inputs = {"X": X, "y": y, **design, **(params or {})}
    examine_scorers(
        job, plan, Usage(cohort.sample.n_rows, inputs, is_frozen=False, shuffles=refit == ".632+")
    )
    run = RefitRun(job, memory, options.n_jobs, options.verbose)
    study = run_refit(run, plan, cohort, layout, margins, refit, settings.method)
    if options.n_resamples not in (None, plan.size):
        message = (
            f"n_resamples={options.n_resamples}, but there are only these {plan.size} splits, and "
            "each was used once. To repeat folds, pass as cv a number below that of the units."
        )
        study.notices.append(Notice("unused_n_resamples", message))
    if memory is not None and options.random_state is None:
        message = (
            "memory was given without a random_state, so the next run draws other resamples and "
            f"reuses nothing. Pass random_state={seed} to resume or extend this one."
        )
        study.notices.append(Notice("unseeded_memory", message))
    return study, settings


def fit_on_all_rows(
    estimators: dict[str, Any],
    chosen: int,
    X: Any,
    cohort: Cohort,
    params: Any,
    groups: Any,
    seed: int,
) -> Any:
    """A clone of one model, fitted as in the resamples: weighted, seeded, and its groups whole."""
    X, rows = indexable(X), np.arange(cohort.sample.n_rows)
    estimators = {name: clone_model(estimator) for name, estimator in estimators.items()}
    job = make_job(estimators, X, cohort, [], [], params=params, groups=groups, seed=seed)
    recipe = replace(job.recipes[chosen], shared=())
    with seeded_globally(seed, 0):
        return release(Fitter(X, cohort.sample, rows, rows[:1], seed, 0).fit(recipe).estimator)
