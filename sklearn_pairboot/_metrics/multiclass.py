"""The ROC AUC of more than two classes. Of two, each of these is the binary AUC."""

from collections.abc import Iterator, Sequence
from itertools import combinations

import numpy as np

from .._cohort.cohort import Sample
from .._cohort.outcome import Outcome
from .._counts import Array
from .._predict.model import Model
from .base import Evaluator
from .ranking import Ranked, Ranking, RocAuc


class OneVsRest(RocAuc):
    def predict(self, model: Model, outcome: Outcome) -> Array:
        return Ranking.predict(self, model, outcome)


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
