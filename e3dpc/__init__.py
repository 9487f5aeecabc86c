"""Segment 3D point clouds into classes you trained on, and classes that nobody labelled.

    model = e3dpc.load("survey.e3dpc")
    result = model.predict(xyz, color=rgb)

The names are imported on first use, because torch takes seconds to load.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from stages.runtime.errors import InputError

if TYPE_CHECKING:
    from stages.api import Model, Prediction, from_classes, load, untrained

__all__ = ["InputError", "Model", "Prediction", "from_classes", "load", "untrained"]


def __dir__() -> list[str]:
    return __all__


if not TYPE_CHECKING:  # Or a type checker would accept any name.

    def __getattr__(name: str) -> Any:
        if name not in __all__:
            raise AttributeError(f"module 'e3dpc' has no attribute {name!r}")
        return getattr(import_module("stages.api"), name)
