"""An estimator that keeps the simplest model that the data cannot tell from the best."""

from collections.abc import Callable
from copy import deepcopy
from numbers import Integral
from typing import Any, Self

from sklearn.base import MetaEstimatorMixin
from sklearn.utils import Tags, get_tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_array, check_is_fitted, column_or_1d, validate_data

from ._arguments.inputs import record_features
from ._arguments.problem import pose
from ._comparison import PairedBootstrapComparison, preferred_model
from ._leaks.inner_splits import RepeatsFolds
from ._leaks.nested import is_pairwise, walk
from ._metrics.scoring import expand_metrics, read_scoring
from ._params import EstimatorCollection
from ._predict.estimators import name_estimators, read_estimators
from ._predict.isolation import private_copy
from ._refit.schemes.choice import count_refits
from ._refit.study import fit_on_all_rows
from ._resampling.splits import DEFAULT_FOLDS


def _models_have(method: str) -> Callable[[Any], bool]:
    def check(selector: Any) -> bool:
        if hasattr(selector, "best_estimator_"):
            return hasattr(selector.best_estimator_, method)
        return all(hasattr(model, method) for _, model in name_estimators(selector.estimators))

    return check


def _needs_finite_table(model: Any) -> bool:
    # The tags of composite and outside estimators often understate what they take.
    if not type(model).__module__.startswith("sklearn.") or len(list(walk(model))) != 1:
        return False
    tags = get_tags(model)
    return tags.input_tags.two_d_array and not (tags.input_tags.allow_nan or tags.no_validation)


class PairedBootstrapSelector(RepeatsFolds, MetaEstimatorMixin, EstimatorCollection):
    """Fit the first model, in your order of preference, that cannot be told from the best.

    The models are compared with ``refit="cv"`` on one metric. List them from the simplest or
    cheapest to the most complex: a later one is chosen only if the data rule the earlier ones out.

    Parameters
    ----------
    estimators : list or dict
        Unfitted models, in order of preference; named as in `PairedBootstrapComparison`.
    scoring : str, scorer, callable or metric, default=None
        One metric that has a better direction. None is the estimators' ``score``.
    cv : int, splitter or list of splits, default=None
        By default 10 folds, repeated.
    margin : float or str, default=None
        With a margin the burden of proof turns: the first model that is shown to be less than
        this much worse than the best is chosen, and failing that the best. A percentage
        such as "2%" is of the best model's score.
    pos_label : label, default=None
        The event of a binary outcome.
    n_resamples : int, default=None
        The most folds that a model is fitted on; 200 by default.
    race : bool, default=True
        Whether to stop fitting a model once more fits could hardly change the choice.
        ``comparison_.scores_.n_fits`` says when that was.
    confidence_level : float, default=0.95
        A higher level keeps more models in the set, and so favours the earlier ones.
    n_jobs : int, default=None
        Workers of joblib's active backend.
    random_state : int, Generator or RandomState, default=None
        Decides the folds, and the seeds of models that have none.
    memory : str or joblib.Memory, default=None
        Where finished refits are kept.
    verbose : "auto" or bool, default=False
        Whether to show a progress bar.

    Attributes
    ----------
    best_name_ : str
        The chosen model, which need not have the best score.
    best_estimator_ : estimator
        That model, fitted on all rows.
    comparison_ : PairedBootstrapComparison
        The evidence. To score the choice itself, pass the selector to ``cross_validate``.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from sklearn.dummy import DummyRegressor
    >>> from sklearn.linear_model import LinearRegression, Ridge
    >>> from sklearn_pairboot import PairedBootstrapSelector
    >>> models = {"mean": DummyRegressor(), "ridge": Ridge(0.1), "ols": LinearRegression()}
    >>> selector = PairedBootstrapSelector(models, scoring="mean_squared_error", random_state=0)
    >>> selector.fit(*load_diabetes(return_X_y=True)).best_name_
    'ridge'
    """

    def __init__(
        self,
        estimators: Any,
        *,
        scoring: Any = None,
        cv: Any = None,
        margin: float | str | None = None,
        pos_label: Any = None,
        n_resamples: int | None = None,
        race: bool = True,
        confidence_level: float = 0.95,
        n_jobs: int | None = None,
        random_state: Any = None,
        memory: Any = None,
        verbose: bool | str = False,
    ) -> None:
        self.estimators = estimators
        self.scoring = scoring
        self.cv = cv
        self.margin = margin
        self.pos_label = pos_label
        self.n_resamples = n_resamples
        self.race = race
        self.confidence_level = confidence_level
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.memory = memory
        self.verbose = verbose

    def fit(
        self,
        X: Any,
        y: Any = None,
        *,
        groups: Any = None,
        stratify: Any = None,
        sample_weight: Any = None,
        exposure: Any = None,
        dates: Any = None,
        params: dict[str, Any] | None = None,
        score_params: dict[str, Any] | None = None,
    ) -> Self:
        """Compare the models, choose one, and fit it on all rows.

        Parameters
        ----------
        X : array-like or DataFrame
            The estimators' input.
        y : array-like, default=None
            What was observed.
        groups, stratify, sample_weight, exposure, dates, params, score_params : default=None
            As in `PairedBootstrapComparison.fit`. They apply to the last fit as well.

        Returns
        -------
        self : PairedBootstrapSelector
            The fitted selector.
        """
        self._forget_fit()
        estimators = read_estimators(self.estimators)
        metrics = expand_metrics(read_scoring(self.scoring, list(estimators.values())), [])
        if (
            len(metrics) > 1
            or metrics[0].traits.direction == "target"
            or metrics[0].traits.side_names
        ):
            raise ValueError(
                "The selector ranks models by one metric that has a better direction, but scoring "
                f"holds {[metric.name for metric in metrics]}."
            )
        if getattr(y, "shape", ())[1:] == (1,) and not get_tags(self).target_tags.multi_output:
            column_or_1d(y, warn=True)
        comparison = PairedBootstrapComparison(**self.get_params(deep=False), refit="cv")
        design = {"groups": groups, "stratify": stratify, "dates": dates}
        design |= {"sample_weight": sample_weight, "exposure": exposure}
        comparison.fit(X, y, params=params, score_params=score_params, **design)
        name = preferred_model(comparison)
        problem = pose(
            estimators,
            X,
            y,
            design,
            params,
            is_refitted=True,
            scoring=self.scoring,
            pos_label=self.pos_label,
            score_params=score_params,
        )
        self.best_estimator_ = fit_on_all_rows(problem, name, comparison.seed_)
        self.best_name_, self.comparison_ = name, comparison
        record_features(self, X)
        return self

    def _repeated_folds(self) -> tuple[int, int] | None:
        if not (self.cv is None or isinstance(self.cv, Integral)):
            return None
        size = count_refits("cv", self.cv, None, self.n_resamples)
        return DEFAULT_FOLDS if self.cv is None else int(self.cv), size

    def _best(self, X: Any) -> Any:
        """The chosen model, once X passes the checks that hold whichever model that is."""
        check_is_fitted(self)
        if any(_needs_finite_table(model) for _, model in name_estimators(self.estimators)):
            check_array(X, accept_sparse=True, dtype=None, estimator=self, input_name="X")
            validate_data(self, X, reset=False, skip_check_array=True)
        return self.best_estimator_

    @property
    def classes_(self) -> Any:
        """The chosen classifier's classes."""
        check_is_fitted(self)
        return self.best_estimator_.classes_

    @available_if(_models_have("predict"))
    def predict(self, X: Any, **params: Any) -> Any:
        """Predict with the chosen model."""
        return self._best(X).predict(private_copy(X), **params)

    @available_if(_models_have("predict_proba"))
    def predict_proba(self, X: Any) -> Any:
        """The chosen model's class probabilities."""
        return self._best(X).predict_proba(private_copy(X))

    @available_if(_models_have("predict_log_proba"))
    def predict_log_proba(self, X: Any) -> Any:
        """The logarithms of the chosen model's class probabilities."""
        return self._best(X).predict_log_proba(private_copy(X))

    @available_if(_models_have("decision_function"))
    def decision_function(self, X: Any) -> Any:
        """The chosen model's decision function."""
        return self._best(X).decision_function(private_copy(X))

    @available_if(_models_have("score"))
    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> Any:
        """The chosen model's own ``score``, whatever `scoring` is."""
        weights = {} if sample_weight is None else {"sample_weight": sample_weight}
        return self._best(X).score(private_copy(X), y, **weights)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        models = [m for _, m in name_estimators(self.estimators) if hasattr(m, "__sklearn_tags__")]
        if models:
            first = deepcopy(get_tags(models[0]))
            tags.estimator_type = first.estimator_type
            tags.classifier_tags, tags.regressor_tags = first.classifier_tags, first.regressor_tags
            tags.input_tags.pairwise = any(map(is_pairwise, models))
        return tags
