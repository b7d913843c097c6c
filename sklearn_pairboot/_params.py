"""Parameters that reach inside a collection of estimators."""

from typing import Any, Self

from sklearn.base import BaseEstimator
from sklearn.utils import Tags, get_tags

from ._leaks.nested import clone_model, release
from ._predict.estimators import name_estimators, with_estimators


class EstimatorCollection(BaseEstimator):
    """An estimator whose ``estimators`` are parameters by name, as in ``tree__max_depth``."""

    estimators: Any

    def _forget_fit(self, *private: str) -> None:
        """Drop what an earlier fit left, so that one that fails leaves no stale result."""
        for name in [name for name in vars(self) if name.endswith("_") or name in private]:
            if not name.startswith("__"):
                delattr(self, name)

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Get the parameters; if `deep`, each model's too, as ``name__parameter``."""
        params: dict[str, Any] = super().get_params(deep=deep)
        if deep:
            for name, estimator in name_estimators(self.estimators):
                params.setdefault(name, estimator)
                if hasattr(estimator, "get_params") and not isinstance(estimator, type):
                    params |= {f"{name}__{k}": v for k, v in estimator.get_params().items()}
        return params

    def set_params(self, **params: Any) -> Self:
        """Set parameters. A model that changes is replaced by an unfitted clone."""
        if "estimators" in params:
            self.estimators = params.pop("estimators")
        own = super().get_params(deep=False)
        models = dict(name_estimators(self.estimators))
        replacements = {}
        for name, estimator in models.items():
            if name in params and name not in own:
                estimator = replacements[name] = params.pop(name)  # noqa: PLW2901
            prefixes = [f"{name}__"] + ["estimators__"] * (estimator is self.estimators)
            inner = {
                key.removeprefix(prefix): params.pop(key)
                for prefix in prefixes
                for key in list(params)
                if key.startswith(prefix)
            }
            if inner:
                replacements[name] = release(clone_model(estimator)).set_params(**inner)
        if replacements:
            self.estimators = with_estimators(self.estimators, replacements)
        super().set_params(**params)
        return self

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        models = [m for _, m in name_estimators(self.estimators) if hasattr(m, "__sklearn_tags__")]
        if of_models := [get_tags(model) for model in models]:
            for name in ("sparse", "allow_nan", "string", "categorical"):
                setattr(tags.input_tags, name, all(getattr(t.input_tags, name) for t in of_models))
            tags.input_tags.positive_only = any(t.input_tags.positive_only for t in of_models)
            tags.target_tags.required = any(t.target_tags.required for t in of_models)
            tags.target_tags.multi_output = all(t.target_tags.multi_output for t in of_models)
        return tags
