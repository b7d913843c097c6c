"""Where ``refit="cv"`` would have read predictions, which fold scores lack."""

from collections.abc import Iterator
from itertools import compress

from sklearn.model_selection import PredefinedSplit

from .._cohort.columns import listing
from .._findings.study import Study
from .._frozen.rare import may_be_rare
from .._inference.allowances import Part
from .._notice import Notice
from .._resampling.splits import is_stratified
from .._result.records import Settings
from .metrics import Scored
from .rows import Rows
from .scores import ScoreTable
from .shares import lacks_limits, may_lack_trials

_REMEDY = "Pass out-of-fold predictions and their cv to PairedBootstrapComparison"


def doubts(
    study: Study,
    settings: Settings,
    table: ScoreTable,
    metrics: list[Scored],
    rows: Rows,
    *,
    are_balanced: bool,
) -> Iterator[Notice]:
    """Each way in which a metric's interval may differ from that of ``refit="cv"``."""
    for metric in metrics:
        if metric.known is None:
            message = (
                "The metric of these scores is not known. It is taken that higher is better, and "
                "the interval allows for nothing that depends on the metric, such as models near "
                "chance, so it may be too narrow. Name it in scoring."
            )
            yield Notice("unnamed_metric", message, metric=metric.name)
        else:
            for message in (
                *_of_few_trials(metric, rows, table.models),
                *_lacking(metric, rows, are_balanced or is_stratified(rows.cv)),
            ):
                yield Notice("needs_predictions", message, metric=metric.name)
    by_classes = {m.name for m in metrics if m.traits.guess and m.traits.guess[1]}
    if by_classes and not rows.has_outcome and table.n_classes is None:
        widened = {r["metric"] for r in study.widenings(settings) if r["part"] == Part.WEAK}
        message = (
            "The interval is wider for models near chance, which was taken to be that of two "
            "classes. If there are more, it is wider than it need be: pass y."
        )
        for name in sorted(widened & by_classes):
            yield Notice("assumed_classes", message, metric=name)


def _of_few_trials(metric: Scored, rows: Rows, models: list[str]) -> Iterator[str]:
    if doubtful := list(compress(models, may_lack_trials(metric))):
        yield (
            f"Some folds of {listing(doubtful)} score exactly 0 or 1, so they may have had few "
            "rows to count or none, which scikit-learn scores as 0. Their mean may be far from "
            f"the score on all rows, so there is no verdict. {_REMEDY}."
        )
    elif lacks_limits(metric, rows):
        yield (
            "Some folds have the best or worst possible score. If few rows decide it, the interval "
            f"is too narrow. {_REMEDY}{'' if rows.has_outcome else ', or pass y'}."
        )


def _lacking(metric: Scored, rows: Rows, are_stratified: bool) -> Iterator[str]:
    traits, sample = metric.traits, rows.cohort.sample
    is_listed = isinstance(rows.cv, PredefinedSplit) or not hasattr(rows.cv, "split")
    may_be_stratified = is_listed and not rows.has_outcome
    if traits.depends_on_prevalence and are_stratified:
        yield (
            "Stratified folds all have the same shares of the classes, so their scores hide the "
            "error in those shares. An interval is too narrow where its score or difference "
            f"varies much by class. {_REMEDY}, or use folds that are not stratified."
        )
    elif traits.depends_on_prevalence and traits.needs == "classes" and may_be_stratified:
        yield (
            "If these folds are stratified, their scores hide the error in the shares of the "
            "classes, and the interval may be too narrow. Pass y to have it checked."
        )
    if traits.needs_pooling or (metric.known and metric.known.held_out()):
        yield (
            "This metric is biased on a small fold, and not alike for all models, which only "
            f"their predictions can show. {_REMEDY}."
        )
    is_of_amounts = traits.needs in ("numbers", "any") and not sample.outcome.is_binary
    if is_of_amounts and traits.needs_events(sample.outcome):
        if may_be_rare(sample, []):
            yield (
                "y has a heavy tail, and fold scores cannot allow for large amounts that the "
                f"sample lacks, so the interval may be too narrow. {_REMEDY}."
            )
        elif not rows.has_outcome:
            yield (
                "If y has a heavy tail, as costs do, the interval is too narrow: fold scores "
                "cannot allow for large amounts that the sample lacks. Pass y to have it checked."
            )
