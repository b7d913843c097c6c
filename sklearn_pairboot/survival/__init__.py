"""Metrics for censored, competing-risk and multi-state outcomes."""

from ._censoring.models import Cox, KaplanMeier
from ._metrics.scoring import (
    AUC,
    IPA,
    Brier,
    Concordance,
    IntegratedBrier,
    NetBenefit,
    ObservedExpected,
)
from ._outcomes.paths import Paths
from ._outcomes.targets import FirstExit, Landmark, State, Transition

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
    "NetBenefit",
    "ObservedExpected",
    "Paths",
    "State",
    "Transition",
]
