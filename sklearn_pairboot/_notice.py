"""What a comparison has to tell its user beside the numbers."""

import warnings
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

WHOLE_COHORT = "all"
"""Label of the segment that holds every row."""

FEWEST_CASES = 5
"""The units with an event, and those without, that a verdict takes."""


def figure(value: float, digits: int = 6) -> str:
    """A number for a message, to `digits` significant digits and never with an exponent."""
    return np.format_float_positional(value + 0.0, digits, fractional=False, trim="-")


class PairbootWarning(UserWarning):
    """Raised once per fit, to sum up the comparison's ``diagnostics_``."""


class Notice(NamedTuple):
    """One row of ``diagnostics_``.

    `message` says what was found and what to do, and goes into reports. So it holds no id, row
    number, cell value or group label, and no text of a user's exception or warning. Those belong
    in `detail`, the fuller message that only the fitted comparison shows in its place.
    """

    code: str
    message: str
    segment: str = WHOLE_COHORT
    metric: str | None = None
    misread: str | None = None
    """A model whose predictions seem to mean something else, and so gets no verdict."""
    detail: str = ""

    @property
    def full_text(self) -> str:
        return self.detail or self.message


def warn_of(notices: Sequence[Notice]) -> None:
    """Sum them up in one warning, for the caller of a public function."""
    if notices:
        counts = Counter(notice.code for notice in notices)
        warnings.warn(
            f"{len(notices)} diagnostic(s), listed in diagnostics_: "
            f"{', '.join(f'{code} ({n})' for code, n in counts.items())}. "
            f"The first: {notices[0].full_text}",
            PairbootWarning,
            stacklevel=3,
        )


class Reason(NamedTuple):
    """Why a replicate is undefined. `detail` is an exception's text, which may quote the data."""

    summary: str
    detail: str = ""

    def __str__(self) -> str:
        return f"{self.summary}: {self.detail}" if self.detail else self.summary

    @property
    def public_text(self) -> str:
        hint = ", whose text is only in the comparison's undefined_" if self.detail else ""
        return self.summary + hint
