"""From histograms to ranking metrics, with further passes where the first left too much open."""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple, Self

import numpy as np

from .._cohort.outcome import Outcome
from .._counts import Array, Batch
from .._metrics.ranking import AveragePrecision, KolmogorovSmirnov, RocAuc
from .._parallel import Workers
from .binning import TOLERANCE, binning_error, mixed_pairs
from .census import Census
from .cuts import Cuts, even_cuts, finer_cuts
from .hashing import N_BUCKETS
from .histogram import Bins, Histogram, Scores
from .pieces import Job, Piece, Source, Step, Total
from .rank_tables import fine_table
from .rows import Level
from .tally import Plan, Ranked, Tally, scores_of
from .terms import RankTerm
from .unseen import Probes, probe, unseen_variance, variance_of_pairs
from .witnesses import BUCKET, stacked

_BINS_OF_A_PASS, _BINS_OF_A_MODEL = 2**22, 2**21
_MOST_ROUNDS = 12
_BLURRED = 0.2  # pairs that a coarse histogram ties, over those that the model gets wrong


class Request(NamedTuple):
    """A histogram that the next pass is to fill."""

    level: Level
    ranked: Ranked
    cuts: Cuts
    n_buckets: int


@dataclass(eq=False)
class Ranks:
    """One model's scores in one segment.

    Attributes
    ----------
    typical : tuple of ndarray
        The keys and weights of the segment's typical witnesses.
    probes : dict
        What those rows show, by the position of the metric.
    estimates, bounds : dict
        By the position of the metric, once it is settled: the score, and its binning error.
    blurred : set
        The metrics for whose replicates the `coarse` histogram is too coarse.
    recut : Histogram or None
        One with better cuts, from a further pass.
    filled : dict
        What the last pass filled for it, by the number of buckets.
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
    filled: dict[int, Histogram] = field(default_factory=dict)

    def settle(self, outcome: Outcome, can_reread: bool) -> Iterator[tuple[list[Request], int]]:
        """Yields what it needs of each further pass, with its size, and finds it in `filled`."""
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
            requests, size = [], 0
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
                requests.append(Request(self.level, self.ranked, cuts, 1))
            is_crowded = any(own.bound > 1e-3 for own in open_errors.values())
            if not (is_recut or is_crowded) and (self.blurred or not is_smooth):
                n_cases = max(min(self.census.count_cases()), 1) if has_cut else None
                cuts = even_cuts(bins, 2 * self.coarse.capacity, n_cases)
                requests.append(Request(self.level, self.ranked, cuts, N_BUCKETS))
                size, is_recut = size + cuts.low.size * N_BUCKETS // 2, True
            if not requests:
                break
            yield requests, size
            self.recut = self.filled.pop(N_BUCKETS, self.recut)
            if open_errors:
                bins = bins.take(~is_cut).joined(self.filled.pop(1).bins())
                bins = bins.take(np.argsort(bins.low, kind="stable"))
        for m, term in self.terms.items():
            self.bounds[m] = errors[m].bound
            self.estimates[m] = np.nan
            if has_both:
                table = fine_table(term, outcome, bins)
                with np.errstate(all="ignore"):
                    tied = term.metric.evaluator(*table)(Batch.observed(1)).item()
                self.estimates[m] = tied + term.metric.traits.sign * errors[m].correction
                if not isinstance(term.core, KolmogorovSmirnov):  # its cut is a coarse bin's edge
                    self.probes[m] = probe(term, bins, self.coarse_for(m), *self.typical)

    def coarse_for(self, m: int) -> Bins:
        """The bins for the replicates of the metric at this position."""
        is_smooth = isinstance(self.terms[m].core, RocAuc) and m not in self.blurred
        return (self.coarse if is_smooth or self.recut is None else self.recut).bins()

    def unseen_error(self, m: int, baseline: "Ranks", seen: float, missed: float) -> float:
        """The standard error that the replicates of the difference lack.

        They have `seen` this variance, and their bins have `missed` so much of the estimate.
        """
        coarse = [own.coarse_for(m) for own in (self, baseline)]
        if np.isnan(self.estimates[m]) or all((own.low == own.high).all() for own in coarse):
            return 0.0
        if m in self.probes:
            variance = unseen_variance(self.probes[m], baseline.probes[m], self.census, seen)
            # A few rows at the top, which no probe is among, may make all of the difference.
            most = sum(variance_of_pairs(self.terms[m], own, self.census) for own in coarse)
            variance = max(variance, min(missed**2, most))
        else:  # KS moves by whole rows, of which the cuts that are tried may show none
            variance = 1 / max(self.census.totals["cases"], self.census.totals["controls"]) ** 2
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


class _Refill(Total):
    """A further pass."""

    def __init__(self, requests: list[Request]) -> None:
        self.histograms = [Histogram(own.cuts.n_labels, own.n_buckets) for own in requests]
        self.checksum = 0

    def steps(self, reading: tuple[int, dict[int, tuple[Scores, Array]]]) -> list[Step]:
        self.checksum += reading[0]
        return [partial(self.histograms[k].add, *own) for k, own in reading[1].items()]

    def absorb(self, other: Self) -> None:
        self.checksum += other.checksum
        for own, given in zip(self.histograms, other.histograms, strict=True):
            own.absorb(given)


def _read_again(
    plan: Plan, requests: list[Request], piece: Piece
) -> tuple[int, dict[int, tuple[Scores, Array]]]:
    terms = [term for term in plan.terms if isinstance(term, RankTerm)]
    rows, predictions, segments = plan.predict(piece, terms)
    scores, found = scores_of(terms, rows.sample, predictions), {}
    rows_of = {level: own for level, own, _ in segments}
    for k, (level, ranked, cuts, _) in enumerate(requests):
        if level is None or level in rows_of:
            own = scores[ranked] if level is None else scores[ranked].take(rows_of[level])
            inside, labels = cuts.label(own.key)
            if inside.size:
                found[k] = own.take(inside), labels
    return plan.digest(rows)[1]["all"], found


def _keys_of(plan: Plan, parts: list[dict[str, Array]]) -> dict[Ranked, Array]:
    terms, columns = [term for term in plan.terms if isinstance(term, RankTerm)], stacked(parts)
    sample, models = plan.reader.sample(columns, columns[BUCKET]), plan.reader.models(columns)
    predictions = [term.predict(models, sample.outcome) for term in terms]
    return {key: own.key for key, own in scores_of(terms, sample, predictions).items()}


def settle_ranks(
    tally: Tally, outcome: Outcome, source: Source, workers: Workers
) -> tuple[dict[tuple[Level, Ranked], Ranks], int]:
    """The ranks of every segment and model, and how many more passes they took."""
    plan, found = tally.plan, {}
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
            found[level, key] = Ranks(level, key, own, segment.census, fine, coarse, rows)
    waiting = deque((own, own.settle(outcome, source.can_reread)) for own in found.values())
    n_passes = 0
    while waiting:
        # Those that were begun go first, so that few hold their fine bins at a time.
        requests: list[Request] = []
        served, size = [], 0
        while waiting and size < _BINS_OF_A_PASS:
            if (asked := next(waiting[0][1], None)) is not None:
                served.append(waiting[0])
                requests, size = requests + asked[0], size + asked[1]
            waiting.popleft()
        if not requests:
            break
        job = Job(partial(_Refill, requests), partial(_read_again, plan, requests))
        refill, n_passes = source.add_up(job, workers), n_passes + 1
        if (refill.checksum - tally.checksums["all"]) % 2**64:
            raise ValueError(
                "The source gave other rows when it was read again. Write them to Parquet first, "
                "if a query samples them or another program is changing them."
            )
        for request, histogram in zip(requests, refill.histograms, strict=True):
            found[request.level, request.ranked].filled[request.n_buckets] = histogram
        del refill, histogram
        waiting.extendleft(reversed(served))
    return found, n_passes
