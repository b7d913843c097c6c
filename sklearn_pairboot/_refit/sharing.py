"""Which leading steps of pipelines are provably the same, and so need fitting only once."""

import hashlib
import io
import pickle
from collections.abc import Mapping
from types import FunctionType, MethodType, ModuleType
from typing import Any

from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline

_PICKLED_WHOLE = ("numpy", "pandas")


class Identities:
    """Keys that are equal only for the same code with equal values, within this process.

    Code is known by its identity, since names and source say nothing of closures and attributes.
    """

    def __init__(self) -> None:
        self._alive: list[Any] = []  # an id is unique only while its object lives

    def key(self, value: Any) -> bytes:
        """The key of `value`. One that cannot be read equals no other."""
        written = io.BytesIO()
        pickler = pickle.Pickler(written)
        pickler.fast = True  # whether equal parts are one object must not count
        pickler.persistent_id = self._stand_in  # type: ignore[method-assign, assignment]
        try:
            pickler.dump(value)
        except Exception:  # noqa: BLE001 - each library refuses in its own way
            return b"%d" % self._identify(object())
        return hashlib.sha256(written.getbuffer()).digest()

    def _identify(self, value: Any) -> int:
        self._alive.append(value)
        return id(value)

    def _stand_in(self, value: Any) -> Any:
        if isinstance(value, type | FunctionType | ModuleType):
            return self._identify(value)
        if isinstance(value, MethodType):
            return value.__func__, value.__self__
        if isinstance(value, FrozenEstimator):
            return "frozen", self._identify(value.estimator)
        if hasattr(value, "get_params"):  # its pickle may leave a parameter out
            return type(value), value.get_params(deep=False), vars(value)
        package = type(value).__module__.partition(".")[0]
        if hasattr(value, "__deepcopy__") and package not in _PICKLED_WHOLE:
            return self._identify(value)  # a clone keeps more of it than a pickle may
        return None


def params_of_step(params: Mapping[str, Any], step: str) -> dict[str, Any]:
    """Those of a pipeline's fit parameters that go to `step`, under the names that it gets."""
    prefix = f"{step}__"
    return {key.removeprefix(prefix): v for key, v in params.items() if key.startswith(prefix)}


def can_share(model: Any, params: Mapping[str, Any]) -> bool:
    """Whether fitting the steps of `model` one by one is all that its own ``fit`` does."""
    if type(model) is not Pipeline or model.memory:
        return False
    addresses = (key.partition("__") for key in params)
    # A key without a step is routed by request, or wrong: the Pipeline knows which.
    return all(
        step in model.named_steps and name not in (model.transform_input or ())
        for step, _, name in addresses
    )


def leading_keys(
    pipeline: Any, params: Mapping[str, Any], y: Any, identities: Identities
) -> list[bytes]:
    """A key for each step but the last, of the step and of all that it is given."""
    keys = [identities.key(y)]
    for name, step in pipeline.steps[:-1]:
        keys.append(identities.key([keys[-1], step, params_of_step(params, name)]))
    return keys[1:]
