"""Names for the array types, and the one way to compile a kernel."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar, cast

import numba
from numpy.typing import NDArray

Array = NDArray[Any]
"""Docstrings state the shape and dtype."""

_Function = TypeVar("_Function", bound=Callable[..., Any])


def kernel(function: _Function) -> _Function:
    """Compile for one thread, since photos are what runs in parallel, and keep the machine code on disk."""
    compiled = numba.njit(fastmath=True, nogil=True, error_model="numpy")(function)
    # With no folder to write to, as in a read-only container, each process compiles for itself.
    with suppress(RuntimeError):
        compiled.enable_caching()
    return cast(_Function, compiled)
