"""Metrics of how well scores order the rows."""

from collections.abc import Iterator, Sequence
from numbers import Real

import numpy as np

from .._cohort.cohort import Sample
from .._cohort.outcome import Outcome
from .._counts import LANES, Array, Batch, calm_error, ranked_at
from .._notice import Notice
from .._parallel import for_each_model
from .._predict.model import SCORE, Model
from .base import Evaluator, Metric
from .calibration import Expectation
from .doubts import label_notices
from .kernels import steps
from .kernels.concentration import Concentration
from .kernels.pairs import PairShares, pair_entries, placements
from .kernels.steps import Steps
from .kernels.sums import CellSums, amount_sums
from .traits import PRICING_CURVES, Traits
from .trials import Trials, are_counts, binomial

_CUTS, _PROBED_ROWS = 128, 2000
_NO_GINI = 1e-10  # what rounding may leave of a constant's

Ranked = tuple[Array, Array, Array, Array]
"""Score, whether it is a case, unit and weight, row by row."""


def _gini(area: Array) -> Array:
    gini = 2 * area - 1
    return np.where(np.abs(gini) <= _NO_GINI, 0.0, gini)


def _of_perfect_order(metric: Metric, sample: Sample) -> Trials:
    """An order that is perfect, or seems so, rests on as many trials as the rarer class has."""
    (low, high), cases = metric.traits.bounds, metric.count_cases(sample)
    return Trials(min(cases), extent=high - low) if cases else Trials()


class Ranking(Metric):
    """A metric of one binary problem or, with an `average`, of one per class or label."""

    traits = Traits(
        bounds=(0.0, 1.0),
        methods=SCORE,
        is_ranked=True,
        depends_on_prevalence=False,
        counts_trials=True,
        counts_order=True,
        undefined_reason="a class is absent",
        curves=("roc",),
    )
    average: str | None = None

    def predict(self, model: Model, outcome: Outcome) -> Array:
        model = model.for_ranking()
        if outcome.is_binary or self.average is None:
            positive = self.positive(outcome, is_symmetric=self.traits.is_symmetric)
            return model.scores(self.traits.methods, outcome, positive)
        self.require_labels(outcome)
        return model.scores(self.traits.methods, outcome, None)

    def is_event(self, outcome: Outcome) -> Array:
        return outcome.is_class(self.positive(outcome, is_symmetric=self.traits.is_symmetric))

    def problems(self, sample: Sample, scores: Array) -> Iterator[Ranked]:
        outcome, unit, mass = sample.outcome, sample.unit, sample.mass
        if scores.ndim == 1:
            yield scores, self.is_event(outcome), unit, mass
            return
        n_columns = scores.shape[1]
        if outcome.codes is None:
            actual = outcome.values.astype(bool)
        else:
            actual = outcome.codes[:, None] == np.arange(n_columns)
        if self.average == "micro":
            yield scores.ravel(), actual.ravel(), unit.repeat(n_columns), mass.repeat(n_columns)
        else:
            yield from ((scores[:, k], actual[:, k], unit, mass) for k in range(n_columns))

    def averaged(self, values: Array, cases: Array) -> Array:
        """The average over problems, which lie along the first axis."""
        if len(values) == 1:
            return values[0]
        if self.average == "weighted":
            return (values * cases).sum(axis=0) / cases.sum(axis=0)
        return values.mean(axis=0)

    def trials(self, sample: Sample, predictions: Sequence[Array]) -> list[Trials]:
        return [_of_perfect_order(self, sample)] * len(predictions)

    def notices(self, sample: Sample, models: Sequence[Model]) -> list[Notice]:
        return label_notices(self, sample.outcome, [model.for_ranking() for model in models])


class RocAuc(Ranking):
    traits = Ranking.traits._replace(chance=0.5, is_symmetric=True, analytic_method="delong")

    def __init__(self, average: str | None = "macro") -> None:
        self.average = average

    def predict(self, model: Model, outcome: Outcome) -> Array:
        if outcome.n_classes > 2:
            self.positive(outcome)
        return super().predict(model, outcome)

    def shares(self, sample: Sample, scores: Array) -> PairShares:
        return PairShares(
            pair_entries(score, unit, weight * is_case, weight * ~is_case)
            for score, is_case, unit, weight in self.problems(sample, scores)
        )

    def prepare(self, sample: Sample, predictions: Sequence[Array]) -> Evaluator:
        shares = for_each_model(lambda scores: self.shares(sample, scores), predictions)
        return lambda batch: np.array([self.averaged(*each(batch)) for each in shares])

    def influence(self, sample: Sample, predictions: Sequence[Array]) -> Array:
        is_case = self.is_event(sample.outcome)
        case, control = sample.mass * is_case, sample.mass * ~is_case
        case, control = case / case.sum(), control / control.sum()
        columns = []
        for scores in predictions:
            of_cases, of_controls = placements(scores, control), 1 - placements(scores, case)
            auc = (case * of_cases).sum()
            columns.append(case * (of_cases - auc) + control * (of_controls - auc))
        return np.column_stack(columns)


class Gini(RocAuc):
    """Twice the ROC AUC less one: the accuracy ratio, or Somers' D."""

    traits = RocAuc.traits._replace(bounds=(-1.0, 1.0), chance=0.0)

    def __init__(self) -> None:
        super().__init__(average=None)

    def averaged(self, values: Array, cases: Array) -> Array:
        return _gini(values[0])

    def influence(self, sample: Sample, predictions: Sequence[Array]) -> Array:
        return 2 * super().influence(sample, predictions)


class AlongLorenz(Expectation):
    """A statistic of the Lorenz curve of y against weight.

    Rows are ordered by prediction, and the curve runs straight through ties.
    """

    traits = Expectation.traits._replace(
        methods=(*SCORE[::-1], "predict"),
        is_ranked=True,
        undefined_reason="y is zero throughout",
    )

    def predict(self, model: Model, outcome: Outcome) -> Array:
        self.require_amounts(outcome)
        return self.expected(model.for_ranking(), outcome, must_be_probability=False)


class LorenzGini(AlongLorenz):
    """Twice the area between the diagonal and the curve."""

    traits = AlongLorenz.traits._replace(
        bounds=(-1.0, 1.0), chance=0.0, counts_trials=True, counts_order=True, curves=("lorenz",)
    )

    def prepare(self, sample: Sample, predictions: Sequence[Array]) -> Evaluator:
        amount = sample.mass * self.observed(sample.outcome)
        shares = PairShares(
            for_each_model(lambda p: pair_entries(p, sample.unit, amount, sample.mass), predictions)
        )
        return lambda batch: _gini(shares(batch)[0])

    def trials(self, sample: Sample, predictions: Sequence[Array]) -> list[Trials]:
        """Its replicates vary with the number of events too, and so hide an order that does not."""
        if not sample.outcome.is_binary or not (found := _of_perfect_order(self, sample)).units > 0:
            return super().trials(sample, predictions)
        # A few thousand rows of each class show how its places vary.
        is_case, mass = self.observed(sample.outcome) > 0, sample.mass
        classes = (np.flatnonzero(own & (mass > 0)) for own in (is_case, ~is_case))
        case, control = (rows[:: 1 + rows.size // _PROBED_ROWS] for rows in classes)
        rows, trials = np.append(case, control), []
        of_case, of_control = mass[rows] * [is_case[rows], ~is_case[rows]]
        for scores in predictions:
            place = placements(scores[rows], of_control)
            area = np.average(place, weights=of_case)
            variance = np.average((place - area) ** 2, weights=of_case) / found.units
            is_calm = np.sqrt(variance) < calm_error(area - 0.5, found.units)
            trials.append(found._replace(rows=np.inf) if is_calm else found)
        return trials


class NormalizedGini(LorenzGini):
    """The Lorenz Gini over that of y's own order. Of a binary outcome, that is `Gini`."""

    traits = LorenzGini.traits._replace(
        depends_on_prevalence=False,
        undefined_reason="y is constant",
        curves=("lorenz", *PRICING_CURVES),
    )

    def prepare(self, sample: Sample, predictions: Sequence[Array]) -> Evaluator:
        ginis = super().prepare(sample, [self.observed(sample.outcome), *predictions])

        def evaluate(batch: Batch) -> Array:
            found = ginis(batch)
            # Rounding must not carry a perfect order past the bound.
            return np.clip(found[1:] / np.where(found[0] > 0, found[0], np.nan), -1, 1)

        return evaluate

    def trials(self, sample: Sample, predictions: Sequence[Array]) -> list[Trials]:
        is_binary = sample.outcome.is_binary
        return [_of_perfect_order(self, sample) if is_binary else Trials()] * len(predictions)


class Lift(AlongLorenz):
    """The share of the outcome in the top `fraction` of the weight, over that fraction."""

    def __init__(self, fraction: float) -> None:
        self.fraction = fraction
        self.traits = self.traits._replace(
            bounds=(0.0, 1 / fraction), chance=1.0, counts_trials=True, curves=PRICING_CURVES
        )

    def prepare(self, sample: Sample, predictions: Sequence[Array]) -> Evaluator:
        amount, whole = sample.mass * self.observed(sample.outcome), np.zeros(sample.n_rows, int)
        weight = sample.shared("weight", lambda: CellSums(whole, sample.unit, sample.mass, 1))
        total = amount_sums(sample, amount, whole, 1)
        orders = for_each_model(lambda scores: Concentration(sample, scores, amount), predictions)

        def evaluate(batch: Batch) -> Array:
            top = [order.within(batch, self.fraction * weight(batch)[0]) for order in orders]
            return np.minimum(top / total(batch), 1) / self.fraction

        return evaluate

    def trials(self, sample: Sample, predictions: Sequence[Array]) -> list[Trials]:
        """Each event lies in the top share, or does not."""
        observed, mass = self.observed(sample.outcome), sample.mass
        counts = observed if sample.exposure is None else observed * sample.exposure
        if not are_counts(counts):
            return super().trials(sample, predictions)
        if sample.weight is None and sample.distinct_units[1] is None and counts.max() <= 1:
            # Equal and independent events count the same, wherever they lie.
            return [binomial(sample, counts > 0, counts > 0, 1 / self.fraction)] * len(predictions)
        found = []
        for scores in predictions:
            is_top = placements(scores, mass) > 1 - self.fraction
            found.append(binomial(sample, observed, is_top, 1 / self.fraction))
        return found


class AveragePrecision(Ranking):
    traits = Ranking.traits._replace(
        depends_on_prevalence=True,
        needs_pooling=True,
        bias="few events",
        curves=("precision_recall",),
    )

    def __init__(self, average: str = "macro") -> None:
        self.average = average

    def prepare(self, sample: Sample, predictions: Sequence[Array]) -> Evaluator:
        models = for_each_model(
            lambda p: [Steps(*each, every_case=True) for each in self.problems(sample, p)],
            predictions,
        )

        def score(problems: list[Steps], batch: Batch) -> Array:
            return self.averaged(*np.stack([p.average_precision(batch) for p in problems], axis=1))

        return lambda batch: np.array([score(problems, batch) for problems in models])


class AlongRoc(Ranking):
    """A statistic of the ROC curve."""

    traits = Ranking.traits._replace(needs_pooling=True)
    statistic: int
    limit = 1.0

    def rescaled(self, values: Array) -> Array:
        return values

    def prepare(self, sample: Sample, predictions: Sequence[Array]) -> Evaluator:
        # The first model's problems serve for all: only the scores differ.
        by_role = [CellSums(*problem[1:], 2) for problem in self.problems(sample, predictions[0])]
        models = for_each_model(
            lambda p: [Steps(*each) for each in self.problems(sample, p)], predictions
        )

        def score(walks: list[Steps], batch: Batch) -> Array:
            values = [
                walk.along_roc(batch, total(batch), self.statistic, self.limit)
                for walk, total in zip(walks, by_role, strict=True)
            ]
            return self.averaged(np.array(values), np.array([total(batch)[1] for total in by_role]))

        return lambda batch: self.rescaled(np.array([score(walks, batch) for walks in models]))


class KolmogorovSmirnov(AlongRoc):
    statistic = steps.LARGEST_GAP
    traits = AlongRoc.traits._replace(is_symmetric=True, ignores_reversal=True, bias="always")

    def held_out(self) -> Metric:
        return _HeldOutGap().updated(traits=self.traits)


class _HeldOutGap(Ranking):
    """The gap among the units left out, at the cut where it is widest among those drawn."""

    def prepare(self, sample: Sample, predictions: Sequence[Array]) -> Evaluator:
        is_case, sums = self.is_event(sample.outcome), []
        for scores in predictions:
            band = self._bands(sample, scores, is_case)
            sums.append(CellSums(2 * band + is_case, sample.unit, sample.mass, 2 * band.max() + 2))

        def of_block(*sides: Array) -> Array:
            by_band = ([cells.of_block(c).reshape(-1, 2, LANES) for c in sides] for cells in sums)
            return np.array([steps.held_out_gap(*both) for both in by_band])

        def evaluate(batch: Batch) -> Array:
            gaps = list(map(of_block, batch.blocks, batch.left_out().blocks))
            return np.hstack(gaps)[:, : batch.size]

        return evaluate

    def _bands(self, sample: Sample, scores: Array, is_case: Array) -> Array:
        """Cut at quantiles: unlike `Steps`, they do not depend on the outcomes left out.

        Where the widest gap lies between two of them beyond doubt, more cuts go there: what coarse
        ones lose would pass for bias.
        """
        levels, order = np.arange(1, _CUTS) / _CUTS, np.argsort(scores)
        places = (levels * sample.outcome.count()).astype(np.int64)
        ordered, cuts = scores[order], np.unique(ranked_at(scores, sample.copies, places))
        below = np.cumsum(sample.mass[order] * [is_case[order], ~is_case[order]], axis=1)
        below /= below[:, -1:]
        gap = np.abs(below[0] - below[1]) * np.append(ordered[1:] != ordered[:-1], True)
        best, units = gap.argmax(), self.count_cases(sample) or (1, 1)
        # As if one more unit of each class lay on either side, so that the error is never 0.
        share = (below[:, best] * units + 1) / np.add(units, 2)
        error = np.sqrt((share * (1 - share) / units).sum())
        while True:
            place = np.searchsorted(cuts, ordered) + np.searchsorted(cuts, ordered, "right")
            ends = np.flatnonzero(np.diff(place, append=-1))
            if not gap[best] - gap[ends].max() > error / 2:
                break
            first, last = np.searchsorted(place, [place[best], place[best] + 1])
            cuts = np.union1d(cuts, ordered[first + (levels * (last - first)).astype(np.intp)])
        band = np.empty(scores.size, np.intp)
        band[order] = np.cumsum(np.diff(place, prepend=place[0]) > 0)
        return band


class PartialAuc(AlongRoc):
    statistic = steps.AREA

    def __init__(
        self, max_fpr: float, standardize: bool = True, average: str | None = None
    ) -> None:
        if not 0 < max_fpr <= 1:
            raise ValueError(f"max_fpr must be above 0 and at most 1, got {max_fpr!r}.")
        self.limit, self.standardize, self.average = float(max_fpr), standardize, average
        self.traits = self.traits._replace(bounds=(0.0, 1.0 if standardize else self.limit))

    def rescaled(self, values: Array) -> Array:
        if not self.standardize:
            return values
        by_chance = self.limit**2 / 2
        return (1 + (values - by_chance) / (self.limit - by_chance)) / 2


class SensitivityAtSpecificity(AlongRoc):
    statistic = steps.HEIGHT

    def __init__(self, specificity: float) -> None:
        if not 0 <= specificity <= 1:
            raise ValueError(f"specificity must be from 0 to 1, got {specificity!r}.")
        self.limit = 1.0 - specificity


def lift(fraction: float) -> Metric:
    """The outcome's rate among the highest predictions, over its overall rate.

    The top is a share of the exposure or weight. Its cut is found again for each model in each
    resample, and rows that tie at the cut count pro rata.

    Parameters
    ----------
    fraction : float
        Between 0 and 1: 0.1 is the top decile.

    Returns
    -------
    metric
        An entry for ``scoring``, for a binary outcome, counts or amounts. Chance is 1.

    Examples
    --------
    >>> from sklearn_pairboot import lift
    >>> lift(0.1)
    <metric lift@0.1>
    """
    if not isinstance(fraction, Real) or not 0 < float(fraction) < 1:
        raise ValueError(
            f"fraction must lie between 0 and 1, got {fraction!r}. The top decile is lift(0.1)."
        )
    return Lift(float(fraction)).known_as(f"lift@{float(fraction):g}")


def partial_auc(max_fpr: float, *, standardize: bool = True) -> Metric:
    """The area under the ROC curve up to a false positive rate.

    Parameters
    ----------
    max_fpr : float
        Above 0 and at most 1. The curve runs straight through ties.
    standardize : bool, default=True
        Whether to rescale so that chance is 0.5 and perfection 1 (McClish), as
        ``roc_auc_score(max_fpr=...)`` does.

    Returns
    -------
    metric
        An entry for ``scoring``.

    Examples
    --------
    >>> from sklearn_pairboot import partial_auc
    >>> partial_auc(0.1)
    <metric partial_auc@0.1>
    """
    metric = PartialAuc(max_fpr, standardize)
    return metric.known_as(f"{'' if standardize else 'raw_'}partial_auc@{max_fpr:g}")


def sensitivity_at_specificity(specificity: float) -> Metric:
    """The highest sensitivity of any threshold with at least the given specificity.

    The threshold is found again for each model in each resample, and never splits a tie.

    Parameters
    ----------
    specificity : float
        From 0 to 1.

    Returns
    -------
    metric
        An entry for ``scoring``.

    Examples
    --------
    >>> from sklearn_pairboot import sensitivity_at_specificity
    >>> sensitivity_at_specificity(0.9)
    <metric sensitivity@specificity=0.9>
    """
    return SensitivityAtSpecificity(specificity).known_as(
        f"sensitivity@specificity={specificity:g}"
    )
