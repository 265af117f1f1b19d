"""BLAS's matrix product on blocks of larger arrays, from compiled code.

numba's own `dot` can neither add to its result nor take a block without copying it.
"""

from typing import Any

import llvmlite.binding
import numpy as np
from numba import types
from numba.extending import get_cython_function_address, overload

from gpexp.checks import Array
from gpexp.numerics.jit import PLAIN, inlined


def _routine(name: str) -> Any:
    """Linked by name, so that code which calls it can be cached. Its 13 arguments are addresses."""
    llvmlite.binding.add_symbol(
        f"gpexp_{name}", get_cython_function_address("scipy.linalg.cython_blas", name)
    )
    return types.ExternalFunction(f"gpexp_{name}", types.void(*[types.intp] * 13))


_SINGLE, _DOUBLE = _routine("sgemm"), _routine("dgemm")


def _gemm(like: Array, arguments: tuple[Any, ...]) -> None:
    """Compiled code only."""


@overload(_gemm, jit_options=PLAIN, strict=False)
def _gemm_for(like: Any, arguments: Any) -> Any:
    routine = _SINGLE if like.dtype == types.float32 else _DOUBLE
    return lambda like, arguments: routine(*arguments)


@inlined
def pass_on(
    root: Array, rows: Array, count: int, place: int, length: int, sizes: Any, scalars: Array
) -> None:
    """Add to the `length` rows from `place` what the `length` rows before it give them through `root`.

    Only the first `count` columns take part. Where the rows before are all that there are, the result
    replaces what was there. `sizes` (six 32-bit integers) and `scalars` (two) are scratch space.
    """
    size, stride = rows.shape
    sizes[0], sizes[1], sizes[2], sizes[3], sizes[4] = count, min(length, size - place), length, stride, size
    sizes[5] = 0x4E4E4E4E  # "N", whichever byte comes first
    scalars[0], scalars[1] = 1, place > length
    at, step = np.intp(sizes.ctypes.data), rows.itemsize
    one, first = np.intp(scalars.ctypes.data), np.intp(rows.ctypes.data)
    block = np.intp(root.ctypes.data) + step * (place * size + place - length)
    source, target = first + step * (place - length) * stride, first + step * place * stride
    no, lead = at + 20, at + 12
    _gemm(rows, (no, no, at, at + 4, at + 8, one, source, lead, block, at + 16, one + step, target, lead))
