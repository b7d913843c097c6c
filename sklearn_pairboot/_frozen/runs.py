"""Each run of a model is scored as a model of its own. Here their scores become the model's."""

import copy
from collections.abc import Iterator, Sequence
from itertools import islice

import numpy as np

from .._counts import Array
from .._inference.allowances import Allowance
from .._inference.diagnostics import is_extreme
from .._inference.runs import ImputedData, Runs, TrainingRuns
from .._metrics.base import Metric
from .._metrics.curves import Line
from .._notice import Notice
from .._predict.model import Model
from .._predict.runs import Imputations, Repeated, Seeds, runs_of
from .._resampling.schemes import Purpose, stream
from .._result.curves import CurveKey

_NOISE_RESAMPLES = 512
"""Enough to tell what the rows do to a run: that variance is then uncertain by 6% or less."""
_CHOOSING = 0.632  # the share of the units that a resample draws


def read_runs(models: Sequence[Model], n_points: Sequence[int] | None = None) -> Runs:
    """For scores that stand run after run: one each or, by model, the `n_points` of a curve."""
    owner, n_means = list[int](), 0
    positions = {Seeds: list[Array](), Imputations: list[Array]()}
    for model, n in zip(models, n_points or [1] * len(models), strict=True):
        if isinstance(model, Repeated):
            own = len(owner) + np.arange(len(model.runs) * n)
            positions[model.kind].append(own.reshape(-1, n))
        owner += [*range(n_means, n_means + n)] * len(runs_of(model))
        n_means += n
    imputed = [np.hstack(positions[Imputations])] if positions[Imputations] else []
    return Runs(np.array(owner), positions[Seeds], imputed)


def mean_lines(models: Sequence[Model], lines: Sequence[Line], key: CurveKey) -> dict[str, Line]:
    """By model, a line that has the points of the mean of its runs' `lines`.

    Those are the runs' own points or, for bins, the mean of their first ones, and so on.
    """
    found, left = {}, iter(lines)
    for model in models:
        found[model.name], *others = own = list(islice(left, len(runs_of(model))))
        if all(np.array_equal(line.x, own[0].x) and line.rows is None for line in others):
            continue
        rows = [line.rows for line in own if line.rows is not None]
        if not rows or len(set(map(len, rows))) > 1 or key.strategy != "quantile":
            raise key.refusal(
                f"cannot average the runs of model {model.name!r}, which have different points. "
                "Use strategy='quantile' with fewer bins, or compare one run on its own."
            )
        found[model.name] = mean = copy.copy(own[0])
        mean.x, mean.rows = np.mean([line.x for line in own], axis=0), np.min(rows, axis=0)
    return found


def run_allowances(runs: Runs, scores: Array, replicates: Array) -> list[Allowance]:
    """For the variation among runs and among imputations, from each one's scores."""
    if not runs.sources:
        return []
    values = np.concatenate([scores[None], replicates[:_NOISE_RESAMPLES]])
    shared = runs.owner, runs.mean(scores), values - runs.mean(values)[..., runs.owner]
    found = [TrainingRuns(runs.seeds, *shared), ImputedData(runs.imputations, *shared)]
    return [allowance for allowance in found if allowance.sources]


def blamed_on_models(notices: Sequence[Notice], models: Sequence[Model]) -> list[Notice]:
    """A run that seems to be misread costs its model the verdict."""
    owner: dict[str | None, str] = {run.name: m.name for m in models for run in runs_of(m)}
    return [
        notice._replace(misread=owner.get(notice.misread, notice.misread)) for notice in notices
    ]


def with_extremes(metrics: Sequence[Metric], scores: Array, replicates: Array) -> Iterator[Metric]:
    """Mark users' metrics that are a maximum in each run, which a mean over runs would hide."""
    for m, metric in enumerate(metrics):
        is_one = metric.traits.is_users and is_extreme(replicates[:, 0, m] - scores[0, m]).any()
        yield metric.with_traits(is_extreme=True) if is_one else metric


def on_other_runs(runs: Runs, choosing: Array, scoring: Array, seed: int) -> tuple[Array, Array]:
    """Each model's means over some of its runs, and over the others, anew in each resample."""
    generator = stream(seed, Purpose.RUN_SPLITS)
    weights = np.ones((2, len(choosing), runs.owner.size))
    for source in runs.sources:
        n, n_chosen = len(source), round(_CHOOSING * len(source))
        is_chosen = generator.random((len(choosing), n)).argsort(axis=1)[..., None] < n_chosen
        weights[0][:, source] = is_chosen * n / n_chosen
        weights[1][:, source] = ~is_chosen * n / (n - n_chosen)
    first, second = weights[:, :, None, None, :]
    return runs.mean(choosing * first), runs.mean(scoring * second)
