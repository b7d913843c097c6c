"""The best model of a finished study, and its score without the luck that made it the best."""

from contextlib import suppress
from typing import NamedTuple

import numpy as np

from .._findings.study import Study
from .._inference.rules import moments
from .._notice import Notice
from .._result.records import Settings
from .contest import Contest, cross_selected, read_contest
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


def find_winner(study: Study, contest: Contest, candidates: Candidates | None) -> Winner:
    """The winner of `contest`. `candidates` are those of a search that chose the models."""
    choosing, scoring = study.choosing_and_scoring()
    sign, best = contest.sign, contest.best
    overall, shift = contest.overall(study.evidence.estimates), np.zeros(1)
    if not study.design.is_refitted:
        # A few units score otherwise than many, as for an AUC of unequal groups. That is no luck.
        with np.errstate(all="ignore"):
            shift = moments(contest.overall(scoring)).mean - overall
    score = cross_selected(
        choosing, scoring, contest.standing, lambda s: contest.overall(s) - shift
    )
    if np.isnan(score):
        raise ValueError(
            "No resample has rows on which to choose a model and others on which to score it. "
            f"Leave out any model whose score rests on a row or two (the best is "
            f"{study.layout.models[best]!r}), or add data; with refit='cv', use folds whose test "
            "rows do not overlap, such as cv=10."
        )
    if candidates is not None and contest.measure < len(study.metrics):
        # The search had already picked these models, out of more, on the same rows.
        of_search = candidates.selected_score(study.metrics[contest.measure])
        score = float(sign * np.fmin(sign * score, sign * of_search))
    apparent = float(overall[best])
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
