"""From histograms to ranking metrics, with further passes where the first left too much open."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from .._cohort.outcome import Outcome
from .._counts import Array, Batch
from .._metrics.ranking import AveragePrecision, KolmogorovSmirnov, RocAuc
from .binning import TOLERANCE, binning_error, mixed_pairs
from .census import Census
from .cuts import Cuts, even_cuts, finer_cuts
from .hashing import N_BUCKETS
from .histogram import Bins, Histogram
from .passes import Request, Task
from .rank_tables import coarse_table, fine_table
from .rows import Level
from .tally import Plan, Ranked, Tally, scores_of
from .terms import RankTerm, SmallTable
from .unseen import Probes, probe, unseen_variance, variance_within
from .witnesses import BUCKET, stacked

_BINS_OF_A_MODEL, _BYTES_A_BIN = 2**20, 96
_MOST_ROUNDS = 12
_BLURRED = 0.2  # pairs that a coarse histogram ties, over those that the model gets wrong


@dataclass(eq=False)
class Ranks:
    """One model's scores in one segment.

    Attributes
    ----------
    typical : tuple of ndarray
        The keys and weights of the segment's typical witnesses.
    probes : dict
        What those rows show, by the position of the metric.
    hidden : dict
        Likewise, the variance that chance could give the order within the coarse bins.
    estimates, bounds : dict
        By the position of the metric, once it is settled: the score, and its binning error.
    blurred : set
        The metrics for whose replicates the `coarse` histogram is too coarse.
    recut : Histogram or None
        One with better cuts, from a further pass.
    """

    level: Level
    ranked: Ranked
    terms: dict[int, RankTerm]
    census: Census
    histogram: Histogram
    coarse: Histogram
    typical: tuple[Array, Array]
    probes: dict[int, Probes] = field(default_factory=dict)
    estimates: dict[int, float] = field(default_factory=dict)
    bounds: dict[int, float] = field(default_factory=dict)
    blurred: set[int] = field(default_factory=set)
    recut: Histogram | None = None
    hidden: dict[int, float] = field(default_factory=dict)

    def _request(self, cuts: Cuts, n_buckets: int, n_bytes: int) -> Request:
        start = partial(Histogram, cuts.n_labels, n_buckets)
        return Request(self.level, self.ranked, cuts, start, n_bytes)

    def settle(
        self, outcome: Outcome, can_reread: bool, take: Callable[[int, SmallTable], None]
    ) -> Task:
        """Find each metric's estimate, and hand its table for the replicates to `take`."""
        bins, totals = self.histogram.bins(), self.census.totals
        one = totals["squares"] / (self.census.weight or 1)
        has_both = bool(bins.weights.any(axis=1).all())
        has_cut = any(isinstance(t.core, KolmogorovSmirnov) for t in self.terms.values())
        is_smooth = all(isinstance(term.core, RocAuc) for term in self.terms.values())
        is_recut = not has_both
        for n_rounds in range(_MOST_ROUNDS + 1):
            errors = {m: binning_error(term, bins, one) for m, term in self.terms.items()}
            open_errors = {m: own for m, own in errors.items() if own.bound > TOLERANCE}
            self.blurred = self._find_blurred(bins) if has_both else set()
            if not can_reread or n_rounds == _MOST_ROUNDS:
                break
            requests = []
            if open_errors:
                summed, is_urgent = np.zeros(bins.low.size), np.zeros(bins.low.size, dtype=bool)
                for m, error in open_errors.items():
                    if isinstance(self.terms[m].core, KolmogorovSmirnov):
                        is_urgent |= error.by_bin > 0
                    else:
                        summed += error.by_bin
                cuts, is_cut, size = finer_cuts(
                    bins, summed, is_urgent, int(totals["rows"]), _BINS_OF_A_MODEL
                )
                requests.append(self._request(cuts, 1, _BYTES_A_BIN * size))
            is_crowded = any(own.bound > 1e-3 for own in open_errors.values())
            if not (is_recut or is_crowded) and (self.blurred or not is_smooth):
                n_cases = max(min(self.census.count_cases()), 1) if has_cut else None
                cuts = even_cuts(bins, 2 * self.coarse.capacity, n_cases)
                requests.append(self._request(cuts, N_BUCKETS, 32 * N_BUCKETS * cuts.low.size))
                is_recut = True
            if not requests:
                break
            held = bins.low.size * _BYTES_A_BIN + (self.recut.sums.nbytes if self.recut else 0)
            filled = yield [
                *requests[:-1],
                requests[-1]._replace(n_bytes=requests[-1].n_bytes + held),
            ]
            if len(filled) > bool(open_errors):
                self.recut = filled.pop()
            if open_errors:
                bins = bins.take(~is_cut).joined(filled.pop().bins())
                bins = bins.take(np.argsort(bins.low, kind="stable"))
        for m, term in self.terms.items():
            self.bounds[m] = errors[m].bound
            self.estimates[m] = np.nan
            coarse = self._coarse_for(m)
            if has_both:
                table = fine_table(term, outcome, bins)
                with np.errstate(all="ignore"):
                    tied = term.metric.evaluator(*table)(Batch.observed(1)).item()
                self.estimates[m] = tied + term.metric.traits.sign * errors[m].correction
                self.hidden[m] = variance_within(term, coarse, self.census)
                if not isinstance(term.core, KolmogorovSmirnov):  # its cut is a coarse bin's edge
                    self.probes[m] = probe(term, bins, coarse, *self.typical)
            if self.census.weight:
                take(m, coarse_table(term, outcome, coarse))
        if self.recut is not None:
            self.blurred, self.recut = set(), None
        self.coarse = Histogram(0)  # so that few segments hold theirs at a time

    def _coarse_for(self, m: int) -> Bins:
        """The bins for the replicates of the metric at this position."""
        is_smooth = isinstance(self.terms[m].core, RocAuc) and m not in self.blurred
        return (self.coarse if is_smooth or self.recut is None else self.recut).bins()

    def unseen_error(self, m: int, baseline: "Ranks", seen: float) -> float:
        """About the most that the bins may hide of a difference whose variance was `seen`."""
        if np.isnan(self.estimates[m]) or not (most := self.hidden[m] + baseline.hidden[m]):
            return 0.0
        if m in self.probes:
            variance = unseen_variance(self.probes[m], baseline.probes[m], self.census, seen)
        else:  # KS moves by whole rows, of which the cuts that are tried may show none
            variance = 1 / max(self.census.totals["cases"], self.census.totals["controls"]) ** 2
        # A few rows at the top, which no probe is among, may make all of the difference.
        variance = max(variance, most)
        # With this much, a 95% interval reaches as far as both estimates together may be off.
        variance += sum(min(own.bounds[m], TOLERANCE) ** 2 / 2 for own in (self, baseline))
        return float(np.sqrt(variance))

    def _find_blurred(self, fine: Bins) -> set[int]:
        coarse = self.coarse.bins()
        controls, cases = fine.weights / fine.weights.sum(axis=1, keepdims=True)
        auc = cases @ (np.cumsum(controls) - controls / 2)
        ties = mixed_pairs(fine)[fine.low == fine.high].sum()
        if mixed_pairs(coarse).sum() - ties > _BLURRED * min(auc, 1 - auc) + 1e-12:
            return set(self.terms)
        found = set()
        for m, term in self.terms.items():
            if isinstance(term.core, AveragePrecision):
                tp, fp = (np.cumsum(own[::-1]) for own in fine.weights[::-1])
                level = cases[::-1] @ (tp / np.maximum(tp + fp, 1e-300))
                if binning_error(term, coarse, 0.0).bound > _BLURRED * level:
                    found.add(m)
        return found


def _keys_of(plan: Plan, parts: list[dict[str, Array]]) -> dict[Ranked, Array]:
    terms, columns = [term for term in plan.terms if isinstance(term, RankTerm)], stacked(parts)
    sample, models = plan.reader.sample(columns, columns[BUCKET]), plan.reader.models(columns)
    predictions = [term.predict(models, sample.outcome) for term in terms]
    return {key: own.key for key, own in scores_of(terms, sample, predictions).items()}


def open_ranks(tally: Tally) -> dict[Level, dict[Ranked, Ranks]]:
    """Those of every segment and model, which take over the coarse histograms."""
    plan = tally.plan
    found: dict[Level, dict[Ranked, Ranks]] = {level: {} for level in tally.segments}
    terms = {m: term for m, term in enumerate(plan.terms) if isinstance(term, RankTerm)}
    unusual = tally.segments[None].witnesses.unusual()  # so that no class is missing
    for level, segment in tally.segments.items():
        typical = segment.witnesses.typical
        keys = _keys_of(plan, [typical.columns, *unusual]) if terms else {}
        for key, fine in segment.fine.items():
            own = {m: term for m, term in terms.items() if term.event == key[0]}
            coarse, rows = (
                segment.coarse.pop(key),
                (keys[key][: typical.hashes.size], typical.weight),
            )
            found[level][key] = Ranks(level, key, own, segment.census, fine, coarse, rows)
    return found
