"""A booster that cuts its own validation set."""

from copy import copy, deepcopy
from numbers import Real
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import BaseEstimator, is_classifier
from sklearn.metrics import accuracy_score, r2_score
from sklearn.utils import ClassifierTags, RegressorTags, Tags, assert_all_finite, check_array
from sklearn.utils.metadata_routing import get_routing_for_object
from sklearn.utils.metaestimators import available_if
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, column_or_1d, validate_data

from .._cohort.columns import listing, refuse_missing
from .._cohort.containers import as_array, is_frame
from .._cohort.pairing import check_pairing, count_rows
from .._cohort.weights import read_weights
from .._counts import Array
from .._leaks.fit_params import is_validation, take_params
from .._leaks.inner_splits import CutsByGroups, read_units
from .._leaks.nested import clone_model, release
from .._predict.rows import take_rows
from .cut import validation_mask
from .libraries import Side, library_of, task_of


def _model_has(method: str) -> Any:
    return available_if(lambda self: hasattr(self.model, method))


class EarlyStopping(CutsByGroups, BaseEstimator):
    """LightGBM, XGBoost or CatBoost, stopped early on a validation set that each fit cuts.

    The booster trains on the other rows, and predicts with its best round. It waits for as many
    rounds as its own parameters or callbacks say, or else 50, and watches its own metric. In a
    refitted comparison, the cut keeps the comparison's groups whole. See :doc:`/boosters`.

    Parameters
    ----------
    model : estimator
        A classifier or regressor of one of those packages. It is cloned. Its number of rounds is
        the most that is tried, so set that high.
    validation_fraction : float, default=0.1
        The share of the groups, or else of the rows, to validate on. It is rounded up, and
        stratified for a classifier.
    random_state : int, RandomState or None, default=0
        Seeds the cut. With the default, models that are fitted on the same rows validate on the
        same rows. With None, a comparison gives it a seed per resample.

    Attributes
    ----------
    model_ : estimator
        The fitted booster. One of LightGBM or XGBoost knows the classes by their positions.
    n_iter_ : int
        The number of rounds that predictions use.
    validation_rows_ : ndarray of shape (n_validation_rows,)
        The positions of the rows that were held out.
    classes_ : ndarray of shape (n_classes,)
        A classifier's labels, in ascending order.
    n_features_in_ : int
        The number of columns of X.
    feature_names_in_ : ndarray of shape (n_features,)
        Their names, if they are all text.

    Examples
    --------
    With LightGBM installed::

        model = EarlyStopping(LGBMClassifier(n_estimators=2000))
        model.fit(X, y, groups=customer).predict_proba(X_new)
    """

    __metadata_request__fit: ClassVar = {"groups": True}  # as a splitter of groups does

    def __init__(
        self, model: Any, validation_fraction: float = 0.1, *, random_state: Any = 0
    ) -> None:
        self.model = model
        self.validation_fraction = validation_fraction
        self.random_state = random_state

    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, *, groups: Any = None, **params: Any
    ) -> Self:
        """Cut the validation set, and boost on the other rows.

        Parameters
        ----------
        X : array-like, data frame or sparse matrix of shape (n_rows, n_features)
            The booster gets its rows in the same kind of container.
        y : array-like of shape (n_rows,)
            Labels or numbers; several columns for a regressor that takes them.
        sample_weight : array-like of shape (n_rows,), default=None
            Weights in training and in validation.
        groups : array-like of shape (n_rows,), default=None
            The rows of a group stay on one side of the cut.
        **params : dict
            For the booster's ``fit``. An offset (``init_score``, ``base_margin``, ``baseline``)
            follows its rows to both sides.

        Returns
        -------
        self : EarlyStopping
            The fitted estimator.
        """
        if hasattr(self, "model_"):
            delattr(self, "model_")  # a fit that fails must leave no earlier one
        self._check_options()
        library = library_of(release(clone_model(self.model)))
        library.check(params)
        _check_params(params)
        X = _as_table(X)
        validate_data(self, X, y, skip_check_array=True)
        n_rows = count_rows(X, "X")
        by_row = {"sample_weight": sample_weight, library.offset: params.get(library.offset)}
        by_row = {name: value for name, value in by_row.items() if value is not None}
        check_pairing({"X": X, "y": y, **by_row}, n_rows)
        params |= {name: _as_values(value, name) for name, value in by_row.items()}
        weight = params["sample_weight"] = read_weights(
            params.get("sample_weight"), "sample_weight"
        )
        unit = read_units(groups, X)

        classes, codes, target = None, np.zeros(n_rows, dtype=np.intp), _as_values(y, "y")
        if is_classifier(self):
            classes, codes = _read_classes(target)
            target = codes if library.takes_codes else classes[codes]
        elif target.size == n_rows:
            target = column_or_1d(target, warn=True).astype(float)
            assert_all_finite(target, input_name="y")
        is_held = validation_mask(unit, codes, weight, self.validation_fraction, self.random_state)
        train, held = (
            Side(take_rows(X, rows), target[rows], take_params(params, rows, n_rows))
            for rows in (np.flatnonzero(~is_held), np.flatnonzero(is_held))
        )
        self.n_iter_ = library.fit(train, held, classes)
        self.model_, self.validation_rows_ = library.model, np.flatnonzero(is_held)
        if classes is not None:
            # CatBoost's class_names may hold a class that y lacks.
            has_more = len(self.model_.classes_) > classes.size
            self.classes_ = np.sort(self.model_.classes_) if has_more else classes
        return self

    def _check_options(self) -> None:
        library_of(self.model).check({})
        share: Any = self.validation_fraction
        if not (isinstance(share, Real) and 0 < float(share) < 1):
            raise ValueError(
                f"validation_fraction must be a share between 0 and 1, such as 0.1; got {share!r}."
            )

    def _answer(self, method: str, X: Any, params: dict[str, Any]) -> Any:
        check_is_fitted(self)
        X = _as_table(X)
        # LightGBM would read columns in another order by their positions.
        validate_data(self, X, reset=False, skip_check_array=True)
        return getattr(self.model_, method)(X, **params)

    def _by_class(self, method: str, X: Any, params: dict[str, Any]) -> Any:
        output = self._answer(method, X, params)
        # CatBoost orders its columns as its class_weights are, which scorers do not expect.
        order = np.argsort(self.model_.classes_)
        return output[:, order] if output.shape[1:] == order.shape else output

    def predict(self, X: Any, **params: Any) -> Any:
        """Predict with the best round. `params` go to the booster's ``predict``."""
        output = self._answer("predict", X, params)
        if not is_classifier(self):
            return output
        if not library_of(self.model_).takes_codes:
            return output.ravel() if output.shape[1:] == (1,) else output
        are_codes = output.ndim == 1 and output.dtype.kind in "iu"  # params can ask for margins
        return self.classes_[output] if are_codes else output

    @_model_has("predict_proba")
    def predict_proba(self, X: Any, **params: Any) -> Any:
        """The best round's probabilities, in the order of ``classes_``."""
        return self._by_class("predict_proba", X, params)

    @_model_has("predict_log_proba")
    def predict_log_proba(self, X: Any, **params: Any) -> Any:
        """The logarithms of those probabilities."""
        return self._by_class("predict_log_proba", X, params)

    @_model_has("decision_function")
    def decision_function(self, X: Any, **params: Any) -> Any:
        """The best round's raw scores."""
        return self._answer("decision_function", X, params)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """A classifier's accuracy, or a regressor's R2."""
        metric = accuracy_score if is_classifier(self) else r2_score
        return metric(y, self.predict(X), sample_weight=sample_weight)

    @property
    def feature_importances_(self) -> Array:
        """The booster's own. XGBoost counts the rounds after the best one too."""
        check_is_fitted(self)
        return self.model_.feature_importances_

    def get_metadata_routing(self) -> Any:
        """This estimator's requests, and those of `model` where it has made none."""
        # It is no router, since CatBoost cannot request anything.
        own, inner = deepcopy(super().get_metadata_routing()), get_routing_for_object(self.model)
        for method in ("fit", "predict", "predict_proba", "score") if task_of(self.model) else ():
            requests = getattr(own, method)
            for name, alias in getattr(inner, method).requests.items():
                if alias is not None and requests.requests.get(name) is None:
                    requests.add_request(param=name, alias=alias)
        return own

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "model_")

    def __sklearn_clone__(self) -> Self:
        # scikit-learn cannot clone a CatBoost that has a list among its parameters.
        shell = copy(self)
        shell.model = None
        twin = BaseEstimator.__sklearn_clone__(shell)
        twin.model = release(clone_model(self.model))
        return twin

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.estimator_type = task_of(self.model)
        tags.classifier_tags = ClassifierTags() if tags.estimator_type == "classifier" else None
        tags.regressor_tags = RegressorTags() if tags.estimator_type == "regressor" else None
        tags.target_tags.required = tags.input_tags.allow_nan = tags.input_tags.sparse = True
        return tags


def _as_table(X: Any) -> Any:
    """X as all three packages take it. Frames stay as they are, for their categories."""
    if isinstance(X, list | tuple):
        X = as_array(X, "X")  # which does not turn the numbers beside text into text
    if is_frame(X) or not (sparse.issparse(X) or hasattr(X, "__array__")):
        return X
    X = check_array(X, accept_sparse="csr", dtype=None, ensure_all_finite=False, input_name="X")
    return sparse.csr_matrix(X) if sparse.issparse(X) else X  # CatBoost takes no sparse array


def _as_values(data: Any, name: str) -> Array:
    return as_array(data if hasattr(data, "__len__") else np.asarray(data), name)


def _check_params(params: dict[str, Any]) -> None:
    for name, value in params.items():
        if value is not None and is_validation(name) and name not in ("eval_metric", "eval_names"):
            raise ValueError(
                f"fit was given {name}, but EarlyStopping cuts its own validation set. Leave that "
                "out; or, to stop on rows of your choice, fit the booster without EarlyStopping."
            )
    if params.get("graph") is not None:
        raise ValueError("graph refers to rows by their positions, which the cut would change.")


def _read_classes(y: Array) -> tuple[Array, Array]:
    """The classes, and each row's position among them."""
    if y.ndim == 2 and y.shape[1] > 1:
        raise ValueError(
            f"EarlyStopping takes one column of labels, but y has {y.shape[1]}. Put "
            "MultiOutputClassifier around it."
        )
    y = column_or_1d(y, warn=True)
    refuse_missing(pd.isna(y), y, "y")
    check_classification_targets(y)
    classes, codes = np.unique(y, return_inverse=True)
    if classes.size < 2:
        raise ValueError(f"y holds one class only, {listing(classes)}, and a classifier needs two.")
    return classes, codes
