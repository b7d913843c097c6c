"""Which models are worth more fits: those that could yet change the choice."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .._counts import Array
from .._inference.layout import Columns, Layout
from .._inference.options import Margins
from .._inference.refit import Refitted, WeakModels
from .._inference.rules import Rule, StudentT
from .._metrics.base import Metric
from .._refit.heats import Course
from .._refit.study import RefitStudy
from .._result.records import Settings
from .contest import Contest, read_contest

# These were chosen on the landscapes marked "tuned on" in benchmarks/racing.py.
_CAUTION = 0.7
_GROWTH = 1.4  # of a pair's folds, from one heat to the next
_CLOSE = 1.5  # errors of the folds' own luck, within which the best may be overtaken


def read_race(race: Any, refit: bool | str, layout: Layout, metric: Metric) -> bool:
    """Whether to race. "auto" does where the comparison asks only which model to choose."""
    if not (isinstance(race, bool | np.bool_) or (isinstance(race, str) and race == "auto")):
        raise ValueError(f"race must be True, False or 'auto', got {race!r}.")
    traits = metric.traits
    obstacles = {
        f"refit={refit!r} has no folds to spare. Pass refit='cv'": refit != "cv",
        "there are several metrics. Keep one": len(layout.measures) > 1,
        f"{traits.name!r} cannot rank models. Use one score or loss for all": (
            traits.direction == "target" or bool(traits.side_names)
        ),
        "segments would get few folds. Leave by out": len(layout.segments) > 1,
    }
    obstacle = next(filter(obstacles.get, obstacles), None)
    if obstacle and race and race != "auto":
        raise ValueError(
            f"race=True stops cross-validating once one metric has settled the choice of a model, "
            f"but {obstacle}, or race=False."
        )
    return bool(race) and not obstacle and bool(layout.challengers)


@dataclass
class _Foreseen(Refitted):
    """The estimates of `present`, with about the smallest errors that all folds might leave."""

    present: Refitted
    course: Course

    def rule(self, method: str, columns: Columns) -> Rule:
        rule, (stops, ratio) = self.present.rule(method, columns), self.course
        now, at_last = 1 / self.sizes(columns), 1 / stops[-1]
        # The folds to come also move the spread and the mean, by less the more there have been.
        luck = np.exp(-_CAUTION * np.sqrt(now - at_last))
        shrunk = rule.std_error * np.sqrt((at_last + ratio) / (now + ratio)) * luck
        return StudentT(rule.estimate, shrunk, rule.freedom)

    def weak_models(self) -> list[WeakModels]:
        return self.present.weak_models()

    def is_distorted(self, columns: Columns, std_error: Array) -> Array:
        return self.present.is_distorted(columns, std_error)

    def choosing_and_scoring(self) -> tuple[Array, Array]:
        return self.present.choosing_and_scoring()


def referee(settings: Settings, study: RefitStudy, course: Course) -> Array:
    """Each model's number of folds in the next heat."""
    contest = read_contest(study, settings, None)
    n_fits = allot(contest, study.margins, course)
    if np.array_equal(n_fits, np.asarray(study.evidence.n_fits)):
        _record(study, n_fits, course, contest.confidence_set())
    return n_fits


def _record(study: RefitStudy, n_fits: Array, course: Course, kept: list[int]) -> None:
    models = study.layout.models
    study.design = replace(
        study.design,
        interval=f"{study.design.interval} A score rests on only the folds that its model was "
        "fitted on, and a difference on those that both were.",
        n_fits=dict(zip(models, n_fits.tolist(), strict=True)),
        most_fits=course.stops[-1],
        dropped=tuple(name for j, name in enumerate(models) if j not in kept),
    )
    # Predictions were held against the baseline's in the first heat alone.
    differences = study.layout.differences()
    moved = differences.model[differences.of(study.evidence.estimates) != 0]
    study.unchanged -= {(0, int(model)) for model in moved}


def allot(contest: Contest, margins: Margins | None, course: Course) -> Array:
    """Give more folds to the pair of models on which the choice hangs, if there is one."""
    now = contest.evidence
    assert isinstance(now, Refitted)
    assert now.n_fits is not None
    shared = {"allowances": now.allowances, "n_fits": now.n_fits}
    foreseen = _Foreseen(now.estimates, now.replicates, now.freedom, now, course, **shared)  # type: ignore[arg-type]
    outlook = replace(contest, evidence=foreseen)
    chosen, later = contest.first_good_enough(margins), outlook.first_good_enough(margins)
    pair: list[int] = []
    if chosen != later:
        # Without a margin the chosen model may yet be ruled out; with one, an earlier one let in.
        pair = [chosen, _rival(outlook, chosen)] if margins is None else [later, contest.best]
    elif margins is not None and chosen == contest.best:
        pair = _close_run(contest, chosen, now.n_fits, course)
    n_fits = now.n_fits.copy()
    if pair:
        least = min(_GROWTH * n_fits[pair].min(), course.stops[-1])
        n_fits[pair] = np.maximum(n_fits[pair], next(n for n in course.stops if n >= least))
    return n_fits


def _leads(contest: Contest, model: int) -> tuple[Array, Rule]:
    """The other models, and their differences from `model`."""
    others = np.delete(np.arange(len(contest.layout.models)), model)
    columns = contest.layout.differences([(other, model) for other in others.tolist()])
    return others, contest.evidence.widened(contest.method, columns)


@np.errstate(all="ignore")
def _rival(contest: Contest, model: int) -> int:
    """The model that comes nearest to ruling `model` out."""
    others, rule = _leads(contest, model)
    p_values = np.where(contest.sign * rule.estimate > 0, rule.p_value(), np.inf)
    return int(others[np.argmin(np.nan_to_num(p_values, nan=np.inf))])


@np.errstate(all="ignore")
def _close_run(contest: Contest, best: int, n_fits: Array, course: Course) -> list[int]:
    """The best and a model that other folds might put ahead of it; nothing if there is none.

    Near ties could go on for ever, at no gain. So the k-th nearest stops past a 2k-th of the folds.
    """
    others, rule = _leads(contest, best)
    shared = np.minimum(n_fits[others], n_fits[best])
    # Of a difference's variance, this share comes of the folds that happened to be drawn.
    share = (1 / shared - 1 / course.stops[-1]) / (1 / shared + course.test_ratio)
    distance = np.abs(rule.estimate) / (rule.std_error * np.sqrt(share))
    for rank, j in enumerate(np.argsort(np.abs(rule.estimate)), 1):
        if distance[j] < _CLOSE and 2 * rank * shared[j] <= course.stops[-1]:
            return [best, int(others[j])]
    return []
