"""Numbers rounded to what their uncertainty supports, and small pieces of sentences."""

import math
from collections.abc import Sequence
from typing import Any

from .._result.records import MetricInfo
from .._result.table import Row

MISSING = "n/a"
_MOST_DIGITS = 15
_PLAIN_DIGITS = 4
_SMALLEST_P = 0.001


def _magnitude(value: float) -> int:
    return math.floor(math.log10(abs(value)))


def decimals_of(row: Row) -> int | None:
    """The decimal place of the second digit of a row's uncertainty; None if it has none."""
    low, high = row["ci_low"], row["ci_high"]
    spread = row["std_error"] if low is None or high is None else high / 2 - low / 2
    return 1 - _magnitude(spread) if spread and math.isfinite(spread) else None


def number(
    value: float | None,
    decimals: int | None = None,
    *,
    signed: bool = False,
    apart_from: Sequence[float] = (),
) -> str:
    """`value` to `decimals` places, or to more if it would else reach one of `apart_from`.

    An end of +0.0004 that is shown as 0.000 would seem to contradict its verdict.
    """
    if value is None:
        return MISSING
    if value == 0 or not math.isfinite(value):
        return f"{value + 0.0:g}"
    magnitude = _magnitude(value)
    last = _MOST_DIGITS - 1 - magnitude
    places = min(_PLAIN_DIGITS - 1 - magnitude if decimals is None else decimals, last)
    while places < last and any(
        _side(round(value, places), x) != _side(value, x) for x in apart_from
    ):
        places += 1
    rounded = round(value, places)
    sign = "+" if signed and rounded else ""
    if not rounded:
        return f"{0:.{places}f}" if 0 < places < 8 else "0"
    if not -5 <= (magnitude := _magnitude(rounded)) < 10:
        return f"{rounded:{sign}.{max(places + magnitude, 0)}e}"
    return f"{rounded:{sign},.{max(places, 0)}f}"


def _side(value: float, mark: float) -> int:
    return (value > mark) - (value < mark)


def interval(
    row: Row, *, signed: bool = False, apart_from: Sequence[float] = (), suffix: str = ""
) -> str:
    """The row's two ends."""
    ends = row["ci_low"], row["ci_high"]
    if None in ends:
        return MISSING
    if row["std_error"] == 0:
        return "no spread"  # an interval of no width would read as certainty
    places = decimals_of(row)
    shown = (number(end, places, signed=signed, apart_from=apart_from) for end in ends)
    return " to ".join(end + suffix for end in shown)


def level(row: Row, key: str = "score") -> str:
    """A score, as precise as the row's interval, but never rounded away to nothing."""
    return number(row[key], decimals_of(row), apart_from=[0])


def difference(row: Row, key: str = "difference") -> str:
    """A difference, with its sign."""
    return number(row[key], decimals_of(row), signed=True, apart_from=[0])


def difference_interval(row: Row, metric: MetricInfo) -> str:
    """The ends of a difference, which visibly keep their side of zero and of the margin."""
    margin = metric.margin_in(row)
    return interval(row, signed=True, apart_from=[0] if margin is None else [0, margin, -margin])


def percentage(row: Row) -> tuple[str, str]:
    """A row of `percentages`: its estimate and its interval."""
    unit = "" if row["percent_difference"] is None else "%"
    ends = interval(row, signed=True, apart_from=[0], suffix="%")
    return difference(row, "percent_difference") + unit, ends


def p_value(p: float | None, alpha: float, *, prefix: str = "") -> str:
    """Two digits, or as many as show which side of `alpha` it is on."""
    if p is None:
        return MISSING
    floor = min(_SMALLEST_P, 10.0 ** _magnitude(alpha * (1 + 1e-9)))
    if p < floor:
        return f"{prefix} < {floor:g}".strip()
    shown = number(p, max(1 - _magnitude(p), 2), apart_from=[round(alpha, 12)])
    return f"{prefix} = {shown}" if prefix else shown


def amount(value: float | None) -> str:
    """A count in full; any other total to four digits, or to the unit."""
    if value is None:
        return MISSING
    is_whole = abs(value) >= 1000 or value == round(value)
    return number(value, 0 if is_whole and abs(value) < 1e10 else None)


def share(value: float | None) -> str:
    """A proportion as a percentage, which is 0 or 100 only if it is exactly that."""
    return MISSING if value is None else number(100 * value, 1, apart_from=[0, 100]) + "%"


def date(stamp: Any) -> str:
    """ISO text, without a time of midnight."""
    if stamp is None:
        return MISSING
    return str(stamp.date() if stamp == stamp.normalize() else stamp.isoformat())


def horizon(time: float) -> str:
    return f"{time:.10g}" if math.isfinite(time) else "all follow-up"


def counted(n: float, noun: str) -> str:
    """Such as "1 row" and "1,200 rows"."""
    return f"{amount(n)} {noun}{'' if n == 1 else 's'}"


def quoted(name: str) -> str:
    """A model's name within a sentence."""
    return f"'{name}'"


def listing(items: Sequence[str], most: int = 6) -> str:
    """Such as "a, b and c", or "a, b and 7 more"."""
    shown = list(items) if len(items) <= most + 1 else [*items[:most], f"{len(items) - most} more"]
    return " and ".join([", ".join(shown[:-1]), shown[-1]]) if len(shown) > 1 else "".join(shown)


def ideal(metric: MetricInfo) -> str:
    """What a good value of the metric is."""
    if metric.direction != "target":
        return f"{metric.direction} is better"
    return "no better direction" if metric.target is None else f"{metric.target:g} is ideal"


def given_margin(metric: MetricInfo) -> str:
    """A metric's margin as it was given."""
    if metric.relative_margin is None:
        return f"{metric.margin:g}"
    whose = "its target" if metric.direction == "target" else "the baseline's score"
    return f"{100 * metric.relative_margin:g}% of {whose}"
