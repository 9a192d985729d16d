"""What the trainer asks of a model."""

from abc import ABC, abstractmethod
from math import prod

import numpy as np
from torch import Tensor

from trainables.dropout import Dropout
from trainables.models.spec import Arrays
from trainables.windows import Observed, PackScaler, Windows

Weights = dict[str, Tensor]  # a state dict with a leading members axis


class Model(ABC):
    """Holds no weights, and treats a pack's members apart.

    On a GPU `loss` is replayed as a CUDA graph, so it must not read a tensor's value on the host, unless
    `can_be_captured` is false.
    """

    shapes: dict[str, tuple[int, ...]]  # of one member's weights; a name begins with its module
    bytes_per_day: int  # of working memory, for each day of each training window
    can_be_captured = True  # as a CUDA graph
    state_size = 0  # of what `loss` carries from a window to the next, in `Windows.state`; zeros are a new start

    @abstractmethod
    def initial(self, random: np.random.Generator) -> Arrays: ...

    def rate_factors(self) -> Arrays:
        """By weight, where it is not one: what its learning rate is multiplied by. Each broadcasts to its weight."""
        return {}

    @abstractmethod
    def loss(
        self, weights: Weights, scales: PackScaler, windows: Windows, observed: Observed, dropout: Dropout
    ) -> Tensor:
        """[members]."""

    @abstractmethod
    def flow(self, weights: Weights, scales: PackScaler, windows: Windows) -> Tensor:
        """[members, scored, batch], mm/day; it may be negative."""

    def series(self, weights: Weights, scales: PackScaler, windows: Windows) -> dict[str, Tensor]:
        """Flow, and any other daily output of the same shape. Of one named as a PARAMETER only the mean is kept."""
        return {"flow": self.flow(weights, scales, windows)}

    def flatten(self, weights: Arrays) -> np.ndarray:
        return np.concatenate([weights[name].ravel() for name in self.shapes], dtype=np.float32)

    def unflatten(self, flat: Tensor) -> Weights:
        """flat: [members, parameters]."""
        parts = flat.split([prod(shape) for shape in self.shapes.values()], 1)
        return {name: part.unflatten(1, shape) for (name, shape), part in zip(self.shapes.items(), parts)}


def nse_loss(flow: Tensor, observed: Observed, scales: PackScaler) -> Tensor:
    """NSE* (Kratzert et al. 2019) as NeuralHydrology has it: standardised errors over the gauge's spread in mm/day."""
    weight = 1 / (scales.flow.deviation * (observed.spread + 0.1))
    return observed.mean(((flow - observed.flow) * weight[:, None]).square())


def window_loss(flow: Tensor, observed: Observed) -> Tensor:
    """The mean over windows of RMSE over the gauge's spread, which is about √(1 - NSE).

    The root keeps the few gauges that no model can follow, and the few years of great floods, from steering the rest.
    """
    days = observed.known.sum(1)
    squares = ((flow - observed.flow) * observed.known).square().sum(1) / days.clamp_min(1)
    errors = (squares / (observed.spread + 0.1).square() + 0.01).sqrt()
    return (errors * days).sum(1) / days.sum(1).clamp_min(1)
