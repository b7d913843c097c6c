"""The comparison of fixed predictions."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from .._arguments.problem import Problem
from .._cohort.cohort import Cohort, Sample
from .._counts import Array, rows_from_counts, subset, tally
from .._findings.study import Study, count_cases
from .._inference.analytic import compress, delong_terms, t_terms
from .._inference.diagnostics import FEWEST_BLOCKS, block_notices
from .._inference.evidence import ANALYTIC_METHODS, FEWEST_RESAMPLES, Analytic, Evidence, Resampled
from .._inference.jackknife import event_freedom
from .._inference.layout import Layout
from .._inference.rules import centred
from .._inference.runs import OverRuns
from .._metrics.base import Metric
from .._metrics.doubts import misreadings
from .._metrics.grid import Cell, MetricGrid, describe_failure, segment_predictions
from .._notice import Notice
from .._parallel import Workers, sorting_with
from .._predict.model import Model, twins
from .._predict.runs import Imputations, Seeds, count_runs, every_run, refuse_runs
from .._resampling.blocks import Blocks, CircularBlocks, automatic_length, blocks_spanned
from .._resampling.copies import BootstrapOfCopies, JackknifeOfCopies
from .._resampling.jackknife import Jackknife
from .._resampling.schemes import Bootstrap, Given, Scheme
from .._result.records import Design
from .._result.table import COLUMNS, ResultTable
from .allowances import dependence_allowances, exact_allowance, optimism_allowance, rare_allowances
from .loop import FrozenRun
from .rescoring import Rescoring
from .runs import blamed_on_models, on_other_runs, read_runs, run_allowances, with_extremes

_MOST_LISTED = 10**8  # rows of one resample
_LONGEST_SERIES = 1024  # runs of periods from which a block length is estimated


@dataclass(eq=False, kw_only=True)
class FrozenStudy(Study):
    """Keeps `predictions`, by metric and `every_run` of the `models`, for later questions."""

    evidence: Resampled
    models: list[Model]
    predictions: list[list[Any]]
    run_estimates: Array
    """By segment, metric and run."""
    scheme: Scheme
    deletions: Scheme
    """The scheme behind the evidence's jackknife."""
    seed: int
    source: Array | None
    analytic: dict[str, Analytic] = field(default_factory=dict)

    def iter_resamples(self) -> Iterator[Array]:
        sample = self.cohort.sample
        drawn = (counts[sample.unit] for counts in self.scheme)
        if sample.copies is not None:
            if (total := sample.outcome.count()) > _MOST_LISTED:
                raise ValueError(
                    f"iter_resamples lists rows, but counts adds up to {total:,}, and the limit is "
                    f"{_MOST_LISTED:,}. To check a replicate, compare smaller counts."
                )
            drawn = (np.rint(own * sample.copies).astype(np.int64) for own in drawn)
        rows = map(rows_from_counts, drawn)
        return rows if self.source is None else map(self.source.take, rows)

    @cached_property
    def is_supported(self) -> Array:
        return super().is_supported & (self.evidence.segment_units >= FEWEST_BLOCKS)[:, None]

    def models_of(self, sides: Sequence[str]) -> list[Model]:
        """Those behind `sides`, once each: two scorers may share one."""
        pairs = zip(self.layout.models, self.models, strict=True)
        return list({model.name: model for side, model in pairs if side in sides}.values())

    def contents(self) -> list[Any]:
        return [part for model in self.models for part in model.contents()]

    def choosing_and_scoring(self) -> tuple[Array, Array]:
        """Each resample's scores, and those of the units that it did not draw."""
        grid = MetricGrid.prepare(self.metrics, self.predictions, self.cohort.sample)
        batches = map(self.scheme.batch, range(self.scheme.n_batches))
        left_out = np.concatenate([grid.score(batch.left_out()).values for batch in batches])
        if not (runs := read_runs(self.models)).sources:
            return self.evidence.replicates, left_out[:, None]
        batches = map(self.scheme.batch, range(self.scheme.n_batches))
        drawn = np.concatenate([grid.score(batch).values for batch in batches])
        return on_other_runs(runs, drawn[:, None], left_out[:, None], self.seed)

    def mean_risks(self) -> ResultTable:
        if self.metrics[0].traits.needs != "censored":
            return super().mean_risks()
        cohort, runs, rows = self.cohort, read_runs(self.models), []
        members = [slice(None), *(segment.rows for segment in cohort.segments)]
        for segment, sample, own in zip(self.layout.segments, cohort.samples, members, strict=True):
            for metric, predictions in zip(self.metrics, self.predictions, strict=True):
                means = [metric.mean_risk(sample, predicted[own]) for predicted in predictions]
                if None not in means:
                    rows += [
                        {"segment": segment, "metric": metric.name, "model": name, "mean_risk": x}
                        for name, x in zip(
                            self.layout.models, runs.mean(np.array(means)), strict=True
                        )
                    ]
        return ResultTable.from_rows(rows, COLUMNS["mean_risks"])

    def check_planning(self) -> None:
        refuse_runs(
            self.models,
            "units_needed counts on more rows to narrow the interval, and no number of them "
            "removes the variation among runs or imputations. See widenings_ for its share.",
        )

    def evidence_for(self, method: str) -> Evidence:
        _check_method(self.cohort, self.models, method)
        if method not in ANALYTIC_METHODS:
            return self.evidence
        if method not in self.analytic:
            _check_analytic(
                method, self.cohort, self.metrics, isinstance(self.scheme, CircularBlocks)
            )
            self.analytic[method] = self._analytic(method)
        return self.analytic[method]

    @np.errstate(all="ignore")
    def _analytic(self, method: str) -> Analytic:
        cohort, estimates = self.cohort, self.evidence.estimates
        by_segment = [segment_predictions(self.predictions, s.rows) for s in cohort.segments]
        sizes = tally(cohort.stratum, cohort.sample.unit_copies)
        roots, freedom = [], []
        for sample, predictions in zip(
            cohort.samples, [self.predictions, *by_segment], strict=True
        ):
            pairs = zip(self.metrics, predictions, strict=True)
            shares = np.hstack(
                [metric.traits.sign * metric.influence(sample, p) for metric, p in pairs]
            )
            copies = subset(sample.unit_copies, sample.has_weight)
            if method == "t":
                stratum = cohort.stratum[sample.distinct_units[0][sample.has_weight]]
                terms, degrees = t_terms(_by_unit(sample, shares), stratum, sizes, copies)
            else:
                is_case = sample.outcome.is_class(1)
                roles = (is_case, ~is_case)
                cases, controls = (_by_unit(sample, shares * role[:, None]) for role in roles)
                root = 1.0 if copies is None else np.sqrt(copies)[:, None]
                n_units = sample.n_weighted_units, *map(sample.count_units, roles)
                terms = delong_terms(cases / root, controls / root, n_units)
            roots.append(compress(terms).reshape(-1, *estimates.shape[1:]))
            freedom.append(degrees if method == "t" else np.inf)
        replicates = self.evidence.replicates
        return Analytic(estimates, replicates, np.stack(roots, axis=1), np.array(freedom))


def _by_unit(sample: Sample, values: Array) -> Array:
    return np.column_stack([sample.sum_by_unit(column) for column in values.T])[sample.has_weight]


def _check_method(cohort: Cohort, models: Sequence[Model], method: str) -> None:
    if method != "auto":
        refuse_runs(models, f"method={method!r} would ignore how those vary. Use method='auto'.")
    if cohort.crossed is not None and method != "auto":
        raise ValueError(
            f"method={method!r} would ignore the second of two crossed groupings. Use "
            "method='auto'."
        )


def _check_analytic(
    method: str, cohort: Cohort, metrics: Sequence[Metric], in_blocks: bool
) -> None:
    """Raise unless the formula of `method` fits the metrics and the design."""
    outcome, unfit = cohort.sample.outcome, f"method={method!r} does not fit"
    for metric in metrics:
        own = metric.traits.analytic_method
        if own == "delong" and not outcome.is_binary:
            own = None
        if own != method:
            raise ValueError(
                f"{unfit} {metric.name!r}: 'delong' is for the AUC or Gini of a binary outcome, "
                f"and 't' for mean losses. Use method={own or 'auto'!r}."
            )
    if in_blocks:
        raise ValueError(f"{unfit} Blocks, since it assumes independent units. Use method='auto'.")
    if method == "delong":
        labels = cohort.stratify_labels
        if labels is not None and np.unique(2 * labels + outcome.codes).size > 2:
            raise ValueError(f"{unfit} strata other than the outcome. Use method='auto'.")
        if (fewest := min(metrics[0].count_cases(cohort.sample) or (0,))) < 2:
            raise ValueError(
                f"method='delong' needs at least two {cohort.unit_name}s of each class to estimate "
                f"a variance, but one class has {fewest}. Add data; method='auto' gives the scores."
            )


def run_frozen(
    problem: Problem, resampling: Any, n_resamples: int, method: str, seed: int, workers: Workers
) -> FrozenStudy:
    """Predict once, and score every resample."""
    cohort, metrics = problem.cohort, problem.metrics
    models = [problem.models[position] for position in problem.model_of_side]
    if in_blocks := isinstance(resampling, Blocks):
        cohort = resampling.by_period(cohort)
    _check_method(cohort, models, method)
    if method in ANALYTIC_METHODS:
        _check_analytic(method, cohort, metrics, in_blocks)
    problem.check_size(n_resamples)
    given = None
    if resampling is not None and not in_blocks:
        given = Given(resampling, cohort.n_units, cohort.unit_name)
    sample, scored, runs = cohort.sample, every_run(models), read_runs(models)
    with np.errstate(all="ignore"):
        predictions = [metric.predict_all(scored, sample.outcome) for metric in metrics]
    usage = problem.usage(in_blocks=in_blocks)
    metrics = [m.examined(sample, p, usage) for m, p in zip(metrics, predictions, strict=True)]
    layout = problem.layout_for(metrics)
    notices = [notice for metric in metrics for notice in metric.notices(sample, scored)]
    segments = [(s.rows, part) for s, part in zip(cohort.segments, cohort.samples[1:], strict=True)]
    with sorting_with(workers.n_jobs):
        grid = MetricGrid.prepare(metrics, predictions, sample, segments)
    shape = (len(layout.segments), len(metrics), len(scored))
    run = FrozenRun(grid, metrics, shape, cohort.n_units)
    names = [model.name for model in scored] if runs.sources else layout.models
    require_defined(run.estimates, metrics, names, run.failures)
    notices += misreadings(sample, list(dict.fromkeys(scored)))

    jackknife: Jackknife | JackknifeOfCopies
    design = Design(resampling="given" if given else "bootstrap")
    units = np.array([part.n_weighted_units for part in cohort.samples])
    if in_blocks:
        length = resampling.length
        if length is None:
            spans = Jackknife.contiguous(cohort.n_units, cohort.n_units, _LONGEST_SERIES)
            without_run = runs.mean(run.replicate([spans], workers)[0].values)
            length = automatic_length(_first_comparison(without_run, layout), cohort.n_units)
        design = Design(resampling="blocks", block_length=int(length), period=resampling.period)
        periods = (part.unit[part.mass > 0] for part in cohort.samples)
        units = np.array([blocks_spanned(own, length, cohort.n_units) for own in periods])
        notices += block_notices(layout, units, length)
        scheme: Scheme = CircularBlocks(cohort.n_units, length, n_resamples, seed)
        jackknife = Jackknife.contiguous(cohort.n_units, cohort.n_units // length)
    elif sample.unit_copies is not None:
        scheme = BootstrapOfCopies(cohort.stratum, sample.unit_copies, n_resamples, seed)
        jackknife = JackknifeOfCopies(cohort.stratum, sample.unit_copies, seed)
    else:
        scheme = given or Bootstrap(cohort.stratum, n_resamples, seed)
        jackknife = Jackknife.within_strata(cohort.stratum, seed)
    if scheme.size < FEWEST_RESAMPLES:
        message = (
            f"{scheme.size} given resamples yield estimates and standard errors, but no bootstrap "
            f"interval or verdict. Pass at least {FEWEST_RESAMPLES}, or resampling=None."
        )
        notices.append(Notice("few_resamples", message))

    drawn, deleted = run.replicate([scheme, jackknife], workers)
    estimates, replicates = runs.mean(run.estimates), runs.mean(drawn.values)
    twin = twins(models, estimates, [s.rows for s in cohort.segments], sample.n_rows)
    rows = [segment.rows for segment in cohort.segments]
    rescoring = Rescoring(
        metrics, predictions, sample, rows, len(scored), seed, workers.n_jobs, runs.mean
    )
    exact = exact_allowance(rescoring, cohort, len(layout.measures), np.array(twin), runs)
    skill = estimates - [[metric.traits.of_chance] for metric in metrics]
    evidence = (OverRuns if runs.sources else Resampled)(
        estimates,
        replicates,
        runs.mean(deleted.values),
        jackknife.n_parts,
        jackknife.stratum_sizes,
        units,
        layout.least_of_parts(_censored_freedom(cohort, metrics)),
        allowances=[
            *(each.summed(layout.measures).with_rankings(skill, replicates) for each in exact),
            *rare_allowances(rescoring, run.estimates, scored),
            *optimism_allowance(rescoring, run.estimates, drawn.values, scheme, runs.mean),
            *dependence_allowances(
                rescoring, run.estimates, cohort, slice(None), in_blocks=in_blocks
            ),
            *run_allowances(runs, run.estimates, drawn.values),
        ],
    )
    if runs.sources:
        metrics = list(with_extremes(metrics, run.estimates, drawn.values))
        notices = blamed_on_models(notices, models)
        seeded, imputed = (count_runs(models, kind) or None for kind in (Seeds, Imputations))
        design = replace(design, n_runs=seeded, n_imputations=imputed)
    return FrozenStudy(
        cohort=cohort,
        metrics=metrics,
        layout=layout,
        margins=problem.margins,
        evidence=evidence,
        reasons=drawn.reasons,
        notices=notices,
        design=design,
        unchanged=layout.like_baseline(twin),
        models=[model.snapshot() for model in models],
        predictions=predictions,
        run_estimates=run.estimates,
        scheme=scheme,
        deletions=jackknife,
        seed=seed,
        source=problem.source,
    )


def _censored_freedom(cohort: Cohort, metrics: Sequence[Metric]) -> Array:
    """By segment and metric, the degrees of freedom that few events leave a censored metric."""
    applies = [m.traits.needs == "censored" and m.traits.depends_on_prevalence for m in metrics]
    if not any(applies):
        return np.full((len(cohort.samples), len(metrics)), np.nan)
    return np.where(applies, event_freedom(count_cases(cohort, metrics)), np.nan)


def require_defined(
    estimates: Array, metrics: Sequence[Metric], names: Sequence[str], failures: Mapping[Cell, Any]
) -> None:
    """Raise unless every model has every score on the whole cohort."""
    for m, metric in enumerate(metrics):
        for model in metric.traits.lacking(np.isnan(estimates[0, m])):
            failure = failures.get((0, m), metric.traits.undefined_reason)
            raise ValueError(
                f"{metric.name!r} is undefined for model {names[model]!r} on the whole cohort: "
                f"{str(describe_failure(failure)).rstrip('.')}. Check y and the predictions, "
                "or choose another metric."
            ) from (failure if isinstance(failure, Exception) else None)


def _first_comparison(scores: Array, layout: Layout) -> Array:
    """The first difference or, with one model, its score; centred, and 0 where undefined."""
    columns = layout.differences() if layout.challengers else layout.levels()
    with np.errstate(all="ignore"):
        return centred(columns.of(scores)[:, :1])[:, 0]
