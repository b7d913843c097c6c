"""What a report says of a result that was combined from several studies."""

import math
from collections.abc import Iterator

from .._result.result import ComparisonResult
from .._result.table import Row
from .blocks import Section, Table, shortened, table
from .results import segment_tables
from .voice import Voice
from .wording import MISSING, amount, number

_SPREAD = (
    "Spread: the standard deviation of the studies' true values. I²: the share of their variation "
    "that is not chance. With few studies both are rough."
)


def findings(result: ComparisonResult) -> Iterator[str]:
    """A sentence for the conclusion."""
    if n := result.design.n_studies:
        rows = [*result.tables.results.overall, *result.tables.scores.overall]
        least = min((row["n_studies"] for row in rows if row["tau"] is not None), default=n)
        yield f"This sums up {n:,} studies{f', for some figures only {least:,.0f}' * (least < n)}."


def grid_notes(result: ComparisonResult) -> list[str]:
    """Where the scores are not those that a summary's difference is made of."""
    scores = {(row["metric"], row["model"]): row["score"] for row in result.tables.scores.overall}
    is_apart = result.design.n_studies and any(
        not math.isclose(row[f"{side}_score"] or 0, scores[row["metric"], row[side]] or 0)
        for row in result.tables.results.overall
        for side in ("baseline", "challenger")
        if result.metrics[row["metric"]].target is None
    )
    return ["Scores and differences have their own weights, so need not add up."] * bool(is_apart)


def may_reverse(row: Row) -> bool:
    """Whether a summary has a verdict that its prediction interval does not share."""
    is_decided = row["verdict"] in ("better", "worse")
    return is_decided and row["prediction_low"] <= 0 <= row["prediction_high"]


def sections(say: Voice, limit: int | None) -> Iterator[Section]:
    """Those that follow the summary; none for the result of one study."""
    if say.result.design.n_studies:
        yield Section("Between studies", list(_spread(say, limit)))
        yield Section("Studies", list(segment_tables(say, limit)))


def _spread(say: Voice, limit: int | None) -> Iterator[Table]:
    """Of each difference, or of the scores where the grid shows those."""
    result, tables = say.result, say.result.tables
    own = tables.calibration if result.challengers else tables.scores
    rows = [r for r in tables.results.overall if say.metric(r).target is None] + own.overall
    rows, notes = shortened(rows, limit)

    def predicted(row: Row) -> str:
        return say.interval(
            {**row, "ci_low": row["prediction_low"], "ci_high": row["prediction_high"]}
        )

    yield table(
        "How the studies differ, and what to expect in a new one",
        ("Metric", [say.names[row["metric"]] for row in rows]),
        ("Model", [row.get("challenger", row.get("model")) for row in rows]),
        ("Of", ["difference" if "difference" in row else "score" for row in rows]),
        ("Studies", [amount(row["n_studies"]) for row in rows]),
        ("Spread", [say.score(row, "tau") for row in rows]),
        ("I²", [_percent(row["i_squared"]) for row in rows]),
        (result.settings.interval_name().replace(" ", " prediction "), list(map(predicted, rows))),
        numbers=slice(3, None),
        notes=[*notes, _SPREAD],
    )


def _percent(value: float | None) -> str:
    return MISSING if value is None else number(100 * value, 0) + "%"


def method(say: Voice) -> Iterator[tuple[str, str]]:
    design = say.result.design
    what = "training procedures" if design.is_refitted else "models"
    yield "Question", f"How do these {what} score on average, over studies like these?"
    yield (
        "Combination",
        f"random effects over {design.n_studies:,} studies, with the spread between them by "
        "restricted maximum likelihood; a study's standard error is at least that of a normal "
        "interval as wide as its own; where errors go with the values, as with few events or with "
        "amounts, the weights follow the studies' sizes instead",
    )
    yield (
        "Interval",
        f"{say.result.settings.interval_name()}, two-sided: Hartung and Knapp's, with no less than "
        "the usual variance, widened for the spreads that Cochran's Q allows; each study keeps its "
        "own interval, which its own report describes",
    )


def limits() -> list[str]:
    return [
        "Studies unlike these. They are taken as a random draw, with true values that are about "
        "normal, on one scale, and unrelated to their size.",
        "Any one new study. For that, read the prediction interval.",
        "Rows or subjects that the studies share, and studies that were run but not included.",
        "All that each study's own report does not cover.",
    ]
