"""Compiling the few inner loops that arrays cannot express without large temporaries."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar, cast

import numba

F = TypeVar("F", bound=Callable[..., Any])
LIBERTIES = {"reassoc", "contract", "nnan", "nsz"}
"""Sums may be reordered, and no value is NaN. Without these, loops stay out of vector lanes."""


def compiled(function: F) -> F:
    """Compile a function on its first call, and keep the result for later processes.

    It runs outside Python's lock, checks no bounds, and gives NumPy's results for a division by
    zero. It may call compiled functions only of its own file, whose changes alone renew the cache.
    """
    result = numba.njit(function, nogil=True, error_model="numpy", fastmath=LIBERTIES)
    with suppress(RuntimeError):  # In a read-only container, each process compiles for itself.
        result.enable_caching()
    return cast(F, result)
