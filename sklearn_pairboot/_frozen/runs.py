"""Each run of a model is scored as a model of its own. Here their scores become the model's."""

from collections.abc import Iterator, Sequence

import numpy as np

from .._counts import Array
from .._inference.allowances import Allowance
from .._inference.diagnostics import is_extreme
from .._inference.runs import ImputedData, Runs, TrainingRuns
from .._metrics.base import Metric
from .._notice import Notice
from .._predict.model import Model
from .._predict.runs import Imputations, Repeated, Seeds, runs_of
from .._resampling.schemes import Purpose, stream

NOISE_RESAMPLES = 512
"""Enough to tell what the rows do to a run: that variance is then uncertain by 6% or less."""
_CHOOSING = 0.632  # the share of the units that a resample draws


def read_runs(models: Sequence[Model], n_points: int = 1) -> Runs:
    """For scores that stand run after run, with `n_points` of them to each."""
    sizes, points = [len(runs_of(model)) for model in models], np.arange(n_points)
    owner = np.repeat(np.arange(len(models)), sizes)
    positions = {Seeds: list[Array](), Imputations: list[Array]()}
    for j, model in enumerate(models):
        if isinstance(model, Repeated):
            positions[model.kind].append(np.flatnonzero(owner == j)[:, None] * n_points + points)
    imputed = [np.hstack(positions[Imputations])] if positions[Imputations] else []
    return Runs((owner[:, None] * n_points + points).ravel(), positions[Seeds], imputed)


def run_allowances(runs: Runs, scores: Array, replicates: Array) -> list[Allowance]:
    """For the variation among runs and among imputations, from each one's scores."""
    kinds = {TrainingRuns: runs.seeds, ImputedData: runs.imputations}
    return [
        kind(runs, sources, scores, replicates[:NOISE_RESAMPLES].copy())
        for kind, sources in kinds.items()
        if sources
    ]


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
