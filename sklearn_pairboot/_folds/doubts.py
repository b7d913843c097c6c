"""Where ``refit="cv"`` would have read predictions, which fold scores lack."""

from collections.abc import Iterator

from .._findings.study import Study
from .._frozen.rare import may_be_rare
from .._inference.allowances import Part
from .._notice import Notice
from .._resampling.splits import is_stratified
from .._result.records import Settings
from .metrics import Scored
from .rows import Rows
from .scores import ScoreTable

_REMEDY = "Pass out-of-fold predictions and their cv to PairedBootstrapComparison"


def doubts(
    study: Study, settings: Settings, table: ScoreTable, metrics: list[Scored], rows: Rows
) -> Iterator[Notice]:
    """Each way in which a metric's interval may differ from that of ``refit="cv"``."""
    for metric in metrics:
        if metric.known is None:
            direction = (
                "It is taken that higher is better, and the" if not table.are_of_scorers else "The"
            )
            message = (
                f"The metric of these scores is not known. {direction} interval allows for nothing "
                "that depends on the metric, such as models near chance, so it may be too narrow. "
                "Name it in scoring."
            )
            yield Notice("unnamed_metric", message, metric=metric.name)
        else:
            for message in _lacking(metric, rows):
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


def _lacking(metric: Scored, rows: Rows) -> Iterator[str]:
    traits, sample = metric.traits, rows.cohort.sample
    if traits.depends_on_prevalence and is_stratified(rows.cv):
        yield (
            "Stratified folds all have the same shares of the classes, so their scores hide the "
            "error in those shares. An interval is too narrow where its score or difference "
            f"varies much by class. {_REMEDY}, or use folds that are not stratified."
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
