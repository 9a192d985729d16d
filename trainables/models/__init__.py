"""The models. A new one is a file in this package and a line in `MODELS`."""

from collections.abc import Callable
from importlib import import_module
from typing import TYPE_CHECKING

from trainables.scaling import Scaler

if TYPE_CHECKING:
    from trainables.models.base import Model

# Name -> module and constructor. Named rather than imported, so that planning a study need not load torch.
MODELS = {
    "lstm": ("lstm", "Lstm"),
}


def build(name: str, hidden_size: int, scaler: Scaler) -> "Model":
    module, constructor = MODELS[name]
    make: Callable[[int, Scaler], Model] = getattr(import_module(f"trainables.models.{module}"), constructor)
    return make(hidden_size, scaler)
