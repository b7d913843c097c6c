"""How kernels are compiled."""

import hashlib
import pickle
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba import config, njit, types
from numba.core import cgutils
from numba.core.caching import CompileResultCacheImpl, FunctionCache
from numba.core.serialize import dumps
from numba.extending import intrinsic

from ._version import __version__

# Division by zero gives NaN, which marks an undefined replicate. Only fused multiply-add is
# allowed of the fast-math flags: reordering sums would let equal models differ.
_OPTIONS: dict[str, Any] = {"nogil": True, "error_model": "numpy", "fastmath": {"contract"}}
_AHEAD = 16


class _SealedEntries(CompileResultCacheImpl):
    """Numba runs whatever machine code a file holds, so each entry carries a checksum."""

    def get_filename_base(self, *parts: str) -> str:
        # A release may change an inlined piece and leave the kernel's own file as it was.
        return f"{super().get_filename_base(*parts)}.{__version__}"

    def _seal(self, payload: bytes) -> bytes:
        # A write that fails leaves the new index pointing at the code of an earlier source.
        source = (self.locator.get_source_stamp(), numba.__version__)
        return hashlib.sha256(repr(source).encode() + payload).digest()

    def reduce(self, compiled: Any) -> tuple[bytes, bytes]:
        payload = dumps(super().reduce(compiled))
        return self._seal(payload), payload

    def rebuild(self, context: Any, entry: tuple[bytes, bytes]) -> Any:
        seal, payload = entry
        is_whole = seal == self._seal(payload)
        return super().rebuild(context, pickle.loads(payload)) if is_whole else None


class _DispensableCache(FunctionCache):
    """The cache only saves time: what cannot be read is compiled, and saved again if it can be."""

    _impl_class = _SealedEntries

    def load_overload(self, arguments: Any, context: Any) -> Any:
        try:
            found = super().load_overload(arguments, context)
        except Exception:  # noqa: BLE001 - a damaged pickle may raise anything
            with suppress(OSError):
                self.flush()
            return None
        return found if found is not None and found.signature.args == tuple(arguments) else None

    def save_overload(self, arguments: Any, compiled: Any) -> None:
        with suppress(Exception):  # saving reads the index too
            super().save_overload(arguments, compiled)


def kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile on first use, and cache on disk where a folder is writable."""
    if config.DISABLE_JIT:
        # Machine code wraps around and divides by zero without a word.
        return np.errstate(all="ignore")(function)
    compiled = njit(**_OPTIONS)(function)
    with suppress(RuntimeError, OSError):
        compiled._cache = _DispensableCache(function)
    return compiled


def inlined(function: Callable[..., Any]) -> Callable[..., Any]:
    """Mark a piece that kernels share."""
    return njit(inline="always", **_OPTIONS)(function)


def _prefetch_instruction(typing_context: Any, counts: Any, unit: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        array = context.make_array(signature.args[0])(context, builder, arguments[0])
        row = context.cast(builder, arguments[1], signature.args[1], types.intp)
        offset = builder.mul(row, builder.extract_value(array.strides, 0))
        address = cgutils.pointer_add(builder, array.data, offset, cgutils.voidptr_t)
        word = ir.IntType(32)
        hint = builder.module.declare_intrinsic(
            "llvm.prefetch",
            [cgutils.voidptr_t],
            ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, word, word, word]),
        )
        builder.call(hint, [address, word(0), word(3), word(1)])  # read, keep cached, data
        return context.get_dummy_value()

    return types.void(counts, unit), generate


_prefetch = (lambda counts, unit: None) if config.DISABLE_JIT else intrinsic(_prefetch_instruction)


@inlined
def fetch_ahead(counts: Any, unit: Any, entry: int) -> None:
    """Ask early for the counts that a walk over `unit` needs next: no cache predicts its order."""
    _prefetch(counts, unit[min(entry + _AHEAD, unit.size - 1)])
