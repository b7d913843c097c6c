"""How kernels are compiled."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np
from llvmlite import ir
from numba import carray, config, njit, types
from numba.core import cgutils
from numba.extending import intrinsic

from ._compat import cache_on_disk
from ._counts import LANES

# Division by zero gives NaN, which marks an undefined replicate. Only fused multiply-add is
# allowed of the fast-math flags: reordering sums would let equal models differ.
_OPTIONS: dict[str, Any] = {"nogil": True, "error_model": "numpy", "fastmath": {"contract"}}
_AHEAD = 48


def kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile on first use, and cache on disk where a folder is writable."""
    if config.DISABLE_JIT:
        # Machine code wraps around and divides by zero without a word.
        return np.errstate(all="ignore")(function)
    compiled = njit(**_OPTIONS)(function)
    with suppress(RuntimeError, OSError):
        cache_on_disk(compiled, function)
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


def _stack_space(typing_context: Any, dtype: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        space = cgutils.alloca_once(builder, context.get_data_type(dtype.instance_type), LANES)
        space.align = 64
        return space

    return types.CPointer(dtype.instance_type)(dtype), generate


_on_stack = intrinsic(_stack_space)
_empty_lanes = (
    partial(np.empty, LANES)
    if config.DISABLE_JIT
    else inlined(lambda dtype: carray(_on_stack(dtype), LANES))
)


@inlined
def zero_lanes(dtype: Any) -> Any:
    """A zero for each lane, which must not leave the kernel.

    On the stack, the compiler knows that no other array overlaps them, and can use registers.
    """
    lanes = _empty_lanes(dtype)
    for lane in range(LANES):
        lanes[lane] = 0
    return lanes
