"""Is model B really better than model A, and by how much?"""

from ._cohort.dates import Windows
from ._comparison import PairedBootstrapComparison
from ._metrics.factories import ScorerPair, at_threshold, partial_auc, sensitivity_at_specificity
from ._metrics.scoring import as_scorer
from ._notice import PairbootWarning
from ._resampling.blocks import Blocks
from ._selection import PairedBootstrapSelector
from ._version import __version__

__all__ = [
    "Blocks",
    "PairbootWarning",
    "PairedBootstrapComparison",
    "PairedBootstrapSelector",
    "ScorerPair",
    "Windows",
    "__version__",
    "as_scorer",
    "at_threshold",
    "partial_auc",
    "sensitivity_at_specificity",
]
