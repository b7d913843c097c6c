"""Numbers in plain notation, and small pieces of sentences."""

import math
from collections.abc import Sequence
from decimal import Decimal
from typing import Any

MISSING = "n/a"
_MOST_DIGITS = 15
_PLAIN_DIGITS = 4
_MOST_EXTRA_PLACES = 6  # what lies further out is rounding error
_SMALLEST_P = 0.001
_PLURALS = {"study": "studies"}


def magnitude(value: float) -> int:
    return math.floor(math.log10(abs(value)))


def number(
    value: float | None, places: int | None = None, sign: str = "", apart_from: Sequence[float] = ()
) -> str:
    """`value` to `places` decimals, or to more if it would else reach one of `apart_from`.

    An end of +0.0004 that is shown as 0.000 would seem to contradict its verdict.
    """
    if value is None or not math.isfinite(value):
        return MISSING
    size = magnitude(value or 1)
    places = min(_PLAIN_DIGITS - 1 - size if places is None else places, _MOST_DIGITS - 1 - size)
    for n in range(places, places + _MOST_EXTRA_PLACES + 1):
        if all(_side(round(value, n), mark) == _side(value, mark) for mark in apart_from):
            places = n
            break
    # Through its repr, or a large float would show the digits of its binary error.
    rounded = Decimal(repr(round(value, places) + 0.0))
    return f"{rounded:{sign if rounded else ''},.{max(places, 0)}f}"


def _side(value: float, mark: float) -> int:
    return (value > mark) - (value < mark)


def p_value(p: float | None, alpha: float) -> str:
    """Two digits, or as many as show which side of `alpha` it is on."""
    if p is None:
        return MISSING
    if p < (floor := min(_SMALLEST_P, 10.0 ** magnitude(alpha * (1 + 1e-9)))):
        return f"< {number(floor, -magnitude(floor * 2))}"
    return number(p, max(1 - magnitude(float(f"{p:.2g}")), 2), apart_from=[round(alpha, 12)])


def amount(value: float | None) -> str:
    """A count in full; any other total to four digits, or to the unit."""
    return number(value, None if value and abs(value) < 1000 and value % 1 else 0)


def share(value: float | None) -> str:
    """A proportion as a percentage, which is 0 or 100 only if it is exactly that."""
    return MISSING if value is None else number(100 * value, 1, apart_from=[0, 100]) + "%"


def date(stamp: Any) -> str:
    """ISO text, without a time of midnight."""
    if stamp is None:
        return MISSING
    return str(stamp.date() if stamp == stamp.normalize() else stamp.isoformat())


def counted(n: float, noun: str) -> str:
    """Such as "1 row" and "1,200 rows"."""
    return f"{amount(n)} {noun if n == 1 else _PLURALS.get(noun, noun + 's')}"


def quoted(name: str) -> str:
    return f"'{name}'"


def capitalised(text: str) -> str:
    return text[:1].upper() + text[1:]


def short(name: str, longest: int = 40) -> str:
    """A name that leaves room for the figures. Names most often differ at their ends."""
    half = longest // 2
    return name if len(name) <= longest else f"{name[: half - 1]}…{name[-half:]}"


def listing(items: Sequence[str], most: int = 6) -> str:
    """Such as "a, b and c", or "a, b and 7 more"."""
    shown = list(items) if len(items) <= most else [*items[:most], f"{len(items) - most} more"]
    return " and ".join([", ".join(shown[:-1]), shown[-1]]) if len(shown) > 1 else "".join(shown)


def target_name(target: str) -> str:
    """A censored metric's target. A bare number would not say what it counts."""
    return f"cause {target}" if target.isdigit() else target
