"""The comparison's reports and plots."""

from typing import Any

from sklearn.utils.validation import check_is_fitted


class Reporting:
    """Methods of a fitted comparison that present its results."""

    results_: Any
    scores_: Any

    def summary(self) -> str:
        """The result as plain text."""
        check_is_fitted(self)
        return str((self.results_ if len(self.results_) else self.scores_).to_string(index=False))
