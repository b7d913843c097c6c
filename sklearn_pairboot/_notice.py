"""What a comparison has to tell its user beside the numbers."""

from typing import NamedTuple

WHOLE_COHORT = "all"
"""Label of the segment that holds every row."""


class PairbootWarning(UserWarning):
    """Raised once per fit, to sum up the comparison's ``diagnostics_``."""


class Notice(NamedTuple):
    """One row of ``diagnostics_``. The message says what was found and what to do."""

    code: str
    message: str
    segment: str = WHOLE_COHORT
    metric: str | None = None
    misread: str | None = None
    """A model whose predictions seem to mean something else, and so gets no verdict."""
