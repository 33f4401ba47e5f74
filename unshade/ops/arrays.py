"""Names for the array types, and the one way to compile a kernel."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar, cast

import numba
from numpy.typing import NDArray

Array = NDArray[Any]
"""Docstrings state the shape and dtype."""

# No kernel is called from C, and a wrapper for that takes time to compile.
_OPTIONS: dict[str, Any] = {"fastmath": True, "nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
_Function = TypeVar("_Function", bound=Callable[..., Any])


def kernel(function: _Function) -> _Function:
    """Compile for one thread, since photos are what runs in parallel, and keep the machine code on disk."""
    compiled = numba.njit(**_OPTIONS)(function)
    # With no folder to write to, as in a read-only container, each process compiles for itself.
    with suppress(RuntimeError):
        compiled.enable_caching()
    return cast(_Function, compiled)
