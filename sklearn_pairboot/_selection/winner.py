"""The best model of a finished study, and its score without the luck that made it the best."""

from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from .._cohort.columns import listing
from .._counts import Array, Batch
from .._frozen.study import FrozenStudy
from .._inference.refit import Refitted
from .._inference.selection import Contest, cross_selected
from .._metrics.grid import MetricGrid
from .._notice import Notice
from .._result.records import Settings
from .._run.base import Study
from .search import Candidates


class Winner(NamedTuple):
    """What ``winner_score`` returns.

    Attributes
    ----------
    model : str
        The model with the best overall score.
    apparent_score : float
        That score, as in ``scores_``. Part of it is luck, since it was chosen for being best.
    score : float
        What choosing a model in this way scores on rows that had no part in the choice.
    optimism : float
        By how much `apparent_score` is the better of the two.
    """

    model: str
    apparent_score: float
    score: float
    optimism: float


def read_contest(study: Study, settings: Settings, metric: Any) -> Contest:
    """The models' standing on `metric`, which may be None where there is only one."""
    measures = study.layout.measures
    names = [measure.name for measure in measures]
    if metric is None and len(names) > 1:
        raise ValueError(f"Say which metric ranks the models: metric is one of {listing(names)}.")
    if metric is not None and metric not in names:
        raise ValueError(f"metric={metric!r} is not among the metrics: {listing(names, 20)}.")
    position = 0 if metric is None else names.index(metric)
    if measures[position].direction == "target" or not measures[position].has_winner:
        raise ValueError(
            f"{names[position]!r} names no winner, so it cannot rank models. Use a score or a loss."
        )
    method, alpha, _ = settings
    evidence = study.evidence_for(method)
    can_judge = study.can_judge
    if not isinstance(study, FrozenStudy):
        # A procedure that learns the reverse of y is not misread but bad, and must not be chosen.
        can_judge = np.broadcast_to(study.is_supported[:, :, None], can_judge.shape)
    return Contest(evidence, study.layout, position, can_judge, method, alpha)


def _left_out(study: FrozenStudy) -> Array:
    """Each resample's scores on the units that it did not draw."""
    grid, scheme = (
        MetricGrid.prepare(study.metrics, study.predictions, study.cohort.sample),
        study.scheme,
    )
    batches = (scheme.batch(index) for index in range(scheme.n_batches))
    scores = [grid.score(Batch((b.blocks == 0).view(np.uint8), b.size)).values for b in batches]
    return np.concatenate(scores)[:, None]


def find_winner(study: Study, contest: Contest, candidates: Candidates | None) -> Winner:
    """The winner of `contest`. `candidates` are those of a search that chose the models."""
    if isinstance(study, FrozenStudy):
        choosing, scoring = study.evidence.replicates, _left_out(study)
    else:
        assert isinstance(study.evidence, Refitted)
        choosing, scoring = study.evidence.choosing_and_scoring()
    sign, best = contest.sign, contest.best
    score = cross_selected(contest.overall(choosing), contest.overall(scoring), sign)
    if np.isnan(score):
        raise ValueError(
            "No resample has rows on which to choose a model and others on which to score it. "
            "Add data; with refit='cv', use folds whose test rows do not overlap, such as cv=10."
        )
    if candidates is not None and contest.measure < len(study.metrics):
        # The search had already picked these models, out of more, on the same rows.
        of_search = candidates.selected_score(study.metrics[contest.measure])
        score = float(sign * np.fmin(sign * score, sign * of_search))
    apparent = float(contest.overall(study.evidence.estimates)[best])
    return Winner(study.layout.models[best], apparent, score, sign * (apparent - score) + 0.0)


def search_notices(study: Study, settings: Settings, candidates: Candidates | None) -> list[Notice]:
    """Say that a search's best candidates score too well on the rows that ranked them."""
    if candidates is None or candidates.n_searched < 2:
        return []
    message = (
        f"These models are the best of {candidates.n_searched} in a search, so on the rows that "
        "ranked them their own scores are too good. Quote winner_score() instead"
    )
    name = study.layout.measures[0].name
    # Where the first metric cannot rank models, the advice stands without its figure.
    with suppress(ValueError):
        winner = find_winner(study, read_contest(study, settings, name), candidates)
        message += f": {name} {winner.score:.4g}, not {winner.apparent_score:.4g}"
    return [Notice("selected_on_these_rows", f"{message}.")]
