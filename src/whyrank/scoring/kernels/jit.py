"""How every kernel is compiled: cached on disk, free of the GIL, and with strict IEEE arithmetic."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from numpy.typing import NDArray

Array = NDArray[Any]
Whole = Any  # An integer whose width and sign a kernel chooses for speed.
_Function = TypeVar("_Function", bound=Callable[..., Any])


def kernel(function: _Function) -> _Function:
    return cast(_Function, numba.njit(cache=True, nogil=True, error_model="numpy")(function))


def inlined(function: _Function) -> _Function:
    """For a step inside a hot loop, where passing arrays to a call would cost more than the step."""
    return cast(_Function, numba.njit(inline="always", error_model="numpy")(function))


def _popcount(typing_context: Any, bits: Any) -> Any:
    return bits(bits), lambda context, builder, signature, arguments: builder.ctpop(arguments[0])


popcount = cast(
    Callable[[Any], int], numba.extending.intrinsic(_popcount)
)  # One instruction; Numba has no name for it.
