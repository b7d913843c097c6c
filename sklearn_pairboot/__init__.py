"""Is model B really better than model A, and by how much?"""

from ._boosting.early_stopping import EarlyStopping
from ._cohort.dates import Windows
from ._combining.combine import combine
from ._comparison import PairedBootstrapComparison
from ._folds.compare import compare_folds
from ._metrics.decisions import net_benefit
from ._metrics.own import make_metric
from ._metrics.pair import ScorerPair
from ._metrics.per_group import ndcg, per_group, reciprocal_rank
from ._metrics.ranking import lift, partial_auc, sensitivity_at_specificity
from ._metrics.regression import tweedie_deviance
from ._metrics.scoring import as_scorer
from ._metrics.threshold import at_threshold
from ._notice import PairbootWarning
from ._partitions.source import Partitions
from ._plot.display import Display
from ._predict.runs import Imputations, Seeds
from ._resampling.blocks import Blocks
from ._result.gate import Check
from ._result.json_in import read_json
from ._result.result import ComparisonResult
from ._selection.winner import Winner
from ._selector import PairedBootstrapSelector
from ._version import __version__

__all__ = [
    "Blocks",
    "Check",
    "ComparisonResult",
    "Display",
    "EarlyStopping",
    "Imputations",
    "PairbootWarning",
    "PairedBootstrapComparison",
    "PairedBootstrapSelector",
    "Partitions",
    "ScorerPair",
    "Seeds",
    "Windows",
    "Winner",
    "__version__",
    "as_scorer",
    "at_threshold",
    "combine",
    "compare_folds",
    "lift",
    "make_metric",
    "ndcg",
    "net_benefit",
    "partial_auc",
    "per_group",
    "read_json",
    "reciprocal_rank",
    "sensitivity_at_specificity",
    "tweedie_deviance",
]
