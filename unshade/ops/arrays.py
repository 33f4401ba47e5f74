"""Names for the array types, and the one way to compile a kernel."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar, cast

import numba
from numba.core.caching import FunctionCache
from numba.core.runtime.nrt import rtsys
from numpy.typing import NDArray

Array = NDArray[Any]
"""Docstrings state the shape and dtype."""

# No kernel is called from C, and a wrapper for that takes time to compile.
_OPTIONS: dict[str, Any] = {"fastmath": True, "nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
_Function = TypeVar("_Function", bound=Callable[..., Any])


class _QuickCache(FunctionCache):
    """Numba's own cache loads all of its compiler first, for a quarter of a second. Machine code needs none of it."""

    def load_overload(self, sig: object, target_context: object) -> object:
        rtsys.initialize(target_context)
        with self._guard_against_spurious_io_errors():
            return self._load_overload(sig, target_context)  # type: ignore[no-untyped-call]


def kernel(function: _Function) -> _Function:
    """Compile for one thread, since photos are what runs in parallel, and keep the machine code on disk."""
    compiled = numba.njit(**_OPTIONS)(function)
    # With no folder to write to, as in a read-only container, each process compiles for itself.
    with suppress(RuntimeError):
        compiled._cache = _QuickCache(function)  # type: ignore[no-untyped-call]
    return cast(_Function, compiled)


def inlined(function: _Function) -> _Function:
    """A part of a kernel that is used in one place. As a kernel of its own, it would be compiled twice."""
    return cast(_Function, numba.njit(inline="always", **_OPTIONS)(function))
