"""The ROC AUC of more than two classes. Of two, each of these is the binary AUC."""

from collections.abc import Iterator, Sequence
from itertools import combinations

import numpy as np

from .._cohort.cohort import Sample
from .._cohort.outcome import Outcome
from .._counts import Array, Batch
from .._predict.model import Model
from .base import Evaluator
from .kernels.gaps import GapShares, suits_bins
from .kernels.pairs import PairShares, pair_entries
from .ranking import Ranked, Ranking, RocAuc


def _of_class(score: Array, is_case: Array, unit: Array, mass: Array) -> GapShares | PairShares:
    is_case = np.ascontiguousarray(is_case)
    if suits_bins(int(np.count_nonzero(is_case)), is_case.size):
        return GapShares(score, is_case, unit)
    return PairShares([pair_entries(score, unit, mass * is_case, mass * ~is_case)])


class OneVsRest(RocAuc):
    def predict(self, model: Model, outcome: Outcome) -> Array:
        return Ranking.predict(self, model, outcome)

    def prepare(self, sample: Sample, predictions: Sequence[Array]) -> Evaluator:
        outcome = sample.outcome
        is_plain = sample.weight is None and outcome.codes is not None and self.average != "micro"
        if not (is_plain and suits_bins(sample.n_rows // outcome.n_classes, sample.n_rows)):
            return super().prepare(sample, predictions)
        models = [[_of_class(*each) for each in self.problems(sample, p)] for p in predictions]

        def score(classes: list[GapShares | PairShares], batch: Batch) -> Array:
            return self.averaged(*np.hstack([batch.map(each.of_block) for each in classes]))

        return lambda batch: np.array([score(classes, batch) for classes in models])


class OneVsOne(OneVsRest):
    def problems(self, sample: Sample, scores: Array) -> Iterator[Ranked]:
        codes = sample.outcome.codes
        if scores.ndim == 1 or codes is None:
            yield from super().problems(sample, scores)
            return
        if sample.row_weight is not None:
            raise ValueError(
                f"{self.name!r} takes no sample_weight with more than two classes. "
                "Use 'roc_auc_ovr', which does."
            )
        members = [np.flatnonzero(codes == k) for k in range(scores.shape[1])]
        for pair in combinations(range(len(members)), 2):
            rows = np.concatenate([members[k] for k in pair])
            for k in pair:
                yield scores[rows, k], codes[rows] == k, sample.unit[rows], sample.mass[rows]

    def prepare(self, sample: Sample, predictions: Sequence[Array]) -> Evaluator:
        if sample.outcome.n_classes <= 2:
            return super().prepare(sample, predictions)
        shares = [self.shares(sample, scores) for scores in predictions]

        def score(values: Array, cases: Array) -> Array:
            # Both directions of a pair weigh what its two classes do together.
            return self.averaged(values, (cases[::2] + cases[1::2]).repeat(2, axis=0))

        return lambda batch: np.array([score(*each(batch)) for each in shares])
