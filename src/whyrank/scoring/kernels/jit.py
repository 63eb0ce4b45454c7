"""How every kernel is compiled: cached on disk, free of the GIL, and with strict IEEE arithmetic."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numba.core.caching
import numba.core.runtime
import numpy as np
from numpy.typing import NDArray

from whyrank.scoring import kernel_cache

Array = NDArray[Any]
Whole = Any  # An integer whose width and sign a kernel chooses for speed.
signed: Any = np.int64  # In a kernel, this is what `int` is.

# Numba's annotations do not cover all that is used here.
_njit: Any = numba.njit
caching: Any = numba.core.caching
_runtime: Any = numba.core.runtime
_Function = TypeVar("_Function", bound=Callable[..., Any])


class _Locator(caching.InTreeCacheLocator):  # type: ignore[misc]
    """Numba would judge a kernel by the time of its own file, and miss a change in a step from another."""

    def __init__(self, function: Any, file: str) -> None:
        super().__init__(function, file)
        self._hash = kernel_cache.source_hash(Path(file).stem)

    def get_cache_path(self) -> str:
        return str(kernel_cache.folder() / self._hash)

    def ensure_cache_path(self) -> None:
        with suppress(OSError):
            super().ensure_cache_path()

    def get_source_stamp(self) -> str:
        return self._hash


class _Cache(caching.FunctionCache):  # type: ignore[misc]
    _impl_class = type("_Located", (caching.CompileResultCacheImpl,), {"_locator_classes": [_Locator]})

    def load_overload(self, signature: Any, context: Any) -> Any:
        """Numba would first load all that compiling needs, SciPy too, which takes half a second and 50 MB."""
        _runtime.rtsys.initialize(context)
        with suppress(OSError):
            return self._load_overload(signature, context)

    def save_overload(self, signature: Any, result: Any) -> None:
        with suppress(OSError):  # A full or read-only disk must not fail a search.
            super().save_overload(signature, result)


def kernel(function: _Function) -> _Function:
    compiled = _njit(nogil=True, error_model="numpy", no_cfunc_wrapper=True)(function)
    compiled._cache = _Cache(function)
    return cast(_Function, compiled)


def step(function: _Function) -> _Function:
    """For a function that only kernels call. It is cached as a part of them."""
    options = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True}
    return cast(_Function, _njit(error_model="numpy", **options)(function))


def leaf(function: _Function) -> _Function:
    """A step that makes no array, and so can be called without counting references to those that it is given."""
    options = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True, "_nrt": False}
    return cast(_Function, _njit(error_model="numpy", **options)(function))


def inlined(function: _Function) -> _Function:
    """For a step inside a hot loop, where passing arrays to a call would cost more than the step."""
    return cast(_Function, _njit(inline="always", error_model="numpy")(function))
