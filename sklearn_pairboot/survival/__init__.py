"""Metrics for censored, competing-risk and multi-state outcomes."""

from ._censoring import Cox, KaplanMeier
from ._paths import Paths
from ._scoring import AUC, IPA, Brier, Concordance, IntegratedBrier
from ._targets import FirstExit, Landmark, State, Transition

__all__ = [
    "AUC",
    "IPA",
    "Brier",
    "Concordance",
    "Cox",
    "FirstExit",
    "IntegratedBrier",
    "KaplanMeier",
    "Landmark",
    "Paths",
    "State",
    "Transition",
]
