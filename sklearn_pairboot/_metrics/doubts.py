"""Signs that a model's predictions are not what the metrics take them for."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
from scipy import sparse
from scipy.optimize import linear_sum_assignment
from scipy.special import gammaln, ndtr, stdtrit

from .._cohort.cohort import Sample
from .._cohort.columns import listing
from .._cohort.outcome import Outcome, read_outcome
from .._counts import Array, subset, tally
from .._notice import Notice
from .._predict.model import Model
from .._predict.precomputed import Precomputed
from .base import Metric
from .kernels.pairs import placements

CLEARLY = 3.0
"""Standard errors beyond which a sign is not put down to chance."""
_MOST_LABELS = 30
_FEWEST_ROWS = 5  # of a class, for its mean scores to say anything


def reversed_notice(model: str, evidence: str, metric: str | None = None) -> Notice:
    """Say that a model seems to score the other class."""
    return Notice(
        "reversed_scores",
        f"Model {model!r} {evidence}, so it gets no verdict where their direction matters. Scores "
        "are never flipped: higher must mean more likely to be the event. Negate points or grades "
        "for which high is good, and check that pos_label names the event.",
        metric=metric,
        misread=model,
    )


def label_notices(metric: Metric, outcome: Outcome, models: Sequence[Model]) -> list[Notice]:
    """Columns that hold predicted labels where scores are meant."""
    if not outcome.is_binary:
        return []
    positive = metric.positive(outcome, is_symmetric=True)
    notices = []
    for model in models:
        scores = model.scores(metric.traits.methods, outcome, positive)
        if _are_labels(scores[:100]) and _are_labels(scores) and np.ptp(scores) > 0:
            message = (
                f"Model {model.name!r} holds only two values, like predicted labels. "
                f"{metric.name!r} is meant for probabilities or scores: pass those instead."
            )
            notices.append(Notice("hard_labels", message, metric=metric.name))
    return notices


def _are_labels(scores: Array) -> bool:
    return bool(((scores == 0) | (np.abs(scores) == 1)).all())


@np.errstate(all="ignore")
def misreadings(sample: Sample, models: Sequence[Model]) -> list[Notice]:
    """Models whose predictions the outcome itself shows to mean something else."""
    if sample.exposure is not None:
        return list(_totals_for_rates(sample, models))
    outcome = sample.outcome
    if type(outcome) is not Outcome:
        return []
    if outcome.classes is None:
        if outcome.values.ndim > 1 or not _are_binary(outcome.values):
            return []
        # The squared error of probabilities is a Brier score.
        binary = replace(read_outcome(outcome.values, has_classes=True), copies=outcome.copies)
        sample = replace(sample, outcome=binary)
        models = [m for m in models if _are_probabilities(m.readings.values)]
    notices: list[Notice] = []
    for model in models:
        if (scores := _class_scores(model, sample.outcome)) is not None:
            notices += _swapped_classes(sample, model.name, scores)
    return notices


def _are_binary(values: Array) -> bool:
    are_numbers = values.dtype.kind in "biuf"
    return are_numbers and all(np.isin(part, (0, 1)).all() for part in (values[:100], values))


def _are_probabilities(values: Array | None) -> bool:
    return values is not None and bool(0 <= values.min() <= values.max() <= 1)


def _class_scores(model: Model, outcome: Outcome) -> Array | None:
    """What the metrics read, as a column per class; for two classes, that of the second."""
    read = model.readings
    if read.scores is not None:
        return 1 - read.scores if read.scored_class == 0 else read.scores
    if read.values is not None and outcome.is_binary and outcome.positive is not None:
        is_of_first = outcome.positive == 0 and isinstance(model, Precomputed)
        return 1 - read.values if is_of_first else read.values
    # Labels that are wrong on every row are those of a broken model: recoded ones err now and then.
    if (
        read.labels is None
        or outcome.n_classes > _MOST_LABELS
        or (read.labels != outcome.codes).all()
    ):
        return None
    return (
        read.labels if outcome.is_binary else read.labels[:, None] == np.arange(outcome.n_classes)
    )


def _threshold(sample: Sample, z: float) -> float:
    """`z` standard errors, allowing for few units."""
    return float(-stdtrit(max(sample.n_weighted_units - 1, 1), ndtr(-z)))


def _clustered_error(sample: Sample, influence: Array) -> float:
    return float(np.sqrt(sample.squares_by_unit(influence)))


def _swapped_classes(sample: Sample, name: str, scores: Array) -> Iterator[Notice]:
    """Whether each class clearly scores higher in another's column than in its own.

    The mean scores of each class do not depend on how common it is, so neither a poor model nor
    one that was trained on other shares looks swapped.
    """
    outcome, mass = sample.outcome, sample.mass
    codes, n_classes = outcome.codes, outcome.n_classes
    assert codes is not None
    assert outcome.classes is not None
    if scores.ndim == 1 and not sample.shared("contrast", lambda: _contrast(sample)) @ scores < 0:
        return
    weight = np.bincount(codes, mass, n_classes)
    if scores.ndim == 1:
        if _mirrors_the_rate(scores, mass, weight[1] / weight.sum()):
            yield reversed_notice(name, "has risks that average about 1 less the rate of events")
            return
        if _contrast(sample) @ placements(scores, mass) >= 0:
            return  # a few large scores decide the means, but not the order
        scores = np.column_stack([np.zeros(scores.size), scores])
    share = np.divide(mass, weight[codes], out=np.zeros(mass.size), where=mass > 0)
    rows = np.arange(codes.size)
    kind = np.result_type(scores, np.float32)  # a wider one would copy the whole table
    means = sparse.csc_array((share, (codes, rows)), (n_classes, codes.size), kind) @ scores
    sizes = tally(codes[mass > 0], subset(sample.copies, mass > 0), n_classes)
    judged = np.flatnonzero(sizes >= _FEWEST_ROWS)
    if judged.size < 2 or not np.isfinite(means[judged]).all():
        return
    best = judged[linear_sum_assignment(means[np.ix_(judged, judged)], maximize=True)[1]]
    moved, columns = judged[best != judged], best[best != judged]
    # A model of grades that has drifted also fits their neighbours, but then the last column
    # has nowhere better to go, and none is as poor for its own class as for the average one.
    of_own = means[columns, columns]
    is_poor = of_own < means[np.ix_(judged, columns)].mean(axis=0)
    if not (is_poor.any() or (means[moved, columns] > of_own).all()):
        return
    # The best of all orders gains something by chance.
    z = max(CLEARLY, np.sqrt(2 * gammaln(judged.size + 1)) + CLEARLY / 2)
    place = np.arange(n_classes)
    place[moved] = columns
    level = weight @ means / weight.sum()
    if not _gains_clearly(sample, scores, level, share, place, _threshold(sample, z)):
        return
    if outcome.is_binary:
        yield reversed_notice(name, "gives events clearly lower scores than other rows")
        return
    message = (
        f"Model {name!r} has predictions that fit other classes clearly better than those they are "
        f"read as ({listing(outcome.classes[moved])}), so it gets no verdict. Name each column "
        "after its class, or give their order in labels; check that y is coded as in training."
    )
    yield Notice("swapped_classes", message, misread=name)


def _gains_clearly(
    sample: Sample, scores: Array, level: Array, share: Array, place: Array, z: float
) -> bool:
    """Whether the classes' mean scores rise by `z` errors when each is read from its `place`.

    `level` is each column's overall mean, and `share` each row's weight within its class.
    """
    codes, overall = sample.outcome.codes, sample.mass / sample.mass.sum()
    assert codes is not None
    rows = np.arange(codes.size)
    of_rows = (scores[rows, place[codes]] - level[place[codes]]) - (
        scores[rows, codes] - level[codes]
    )
    gain = share @ of_rows
    # These rows' own terms are most of the error, and take one pass where all take one per class.
    if gain < z / 2 * np.sqrt((share * of_rows) @ sample.per_row(share * of_rows)):
        return False
    by_chance, influence = 0.0, np.zeros(codes.size)
    for own in np.flatnonzero(place != np.arange(place.size)):
        gap = (scores[:, place[own]] - level[place[own]]) - (scores[:, own] - level[own])
        contrast = np.where(codes == own, share, 0) - overall
        influence += contrast * gap
        # Skewed scores can leave a small class with too little spread of its own.
        by_chance += (overall @ gap**2) * (contrast @ sample.per_row(contrast))
    return bool(gain > z * max(np.sqrt(by_chance), _clustered_error(sample, influence)))


def _contrast(sample: Sample) -> Array:
    """Weights under which scores add up to more than 0 if they are higher for the second class."""
    of_second = sample.mass * sample.outcome.is_class(1)
    return of_second - sample.mass * (of_second.sum() / sample.mass.sum())


def _mirrors_the_rate(scores: Array, mass: Array, rate: float) -> bool:
    """With few events, the level of reversed probabilities shows what their order cannot."""
    gap = abs(1 - 2 * rate)
    is_near = abs(np.average(scores, weights=mass) - (1 - rate)) < gap / 8
    return bool(gap > 0.5 and is_near and 0 <= scores.min() < scores.max() <= 1)


def _totals_for_rates(sample: Sample, models: Sequence[Model]) -> Iterator[Notice]:
    """Predictions that grow in step with the exposure, where the observed rates do not."""
    for model in models:
        predicted = model.readings.values
        if predicted is None or predicted.ndim > 1:
            continue
        rows = np.flatnonzero((predicted > 0) & (sample.mass > 0))
        part = sample.take(rows)
        if part.outcome.count() > _FEWEST_ROWS and _follows_exposure(part, predicted[rows]):
            message = (
                f"Model {model.name!r} has predictions that grow in step with the exposure, like "
                "expected totals, so it gets no verdict. With exposure they must be rates: divide "
                "them by it. If they are, pass y / exposure, with exposure as sample_weight."
            )
            yield Notice("totals_for_rates", message, misread=model.name)


def _follows_exposure(sample: Sample, predicted: Array) -> bool:
    exposure = sample.exposure
    assert exposure is not None
    x, z = (own - np.average(own, weights=sample.copies) for own in np.log([exposure, predicted]))
    of_all = x if sample.copies is None else x * sample.copies
    slope = (of_all @ z) / (of_all @ x)
    error = _clustered_error(sample, of_all * (z - slope * x)) / (of_all @ x)
    # A rate gives a slope near 0, and a total one near 1.
    if np.ptp(exposure) == 0 or not slope - _threshold(sample, CLEARLY) * error > 0.5:
        return False
    # Rates may truly rise with exposure. The outcomes then lie among the large exposures too.
    observed = np.abs(sample.outcome.numbers) * sample.mass
    as_rates = predicted * sample.mass
    found, if_rates, if_totals = (
        (amounts @ x) / amounts.sum() for amounts in (observed, as_rates, as_rates / exposure)
    )
    noise = _clustered_error(sample, observed * (x - found)) / observed.sum()
    return not found > max((if_rates + if_totals) / 2, if_totals + 2 * noise)
