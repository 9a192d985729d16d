"""One LSTM layer, dropout and a linear head: NeuralHydrology's `cudalstm`, with the same names for its weights."""

import numpy as np
from torch import Tensor

from trainables import recurrence
from trainables.cache import Arrays
from trainables.dropout import Dropout
from trainables.models.base import Model, Weights, nse_loss
from trainables.scaling import Scaler
from trainables.windows import Observed, Scales, Windows

FORGET_BIAS = 3
LONGEST_MEMORY = 90  # days


class Lstm(Model):
    def __init__(self, hidden_size: int, scaler: Scaler) -> None:
        self.hidden_size = hidden_size
        inputs = len(scaler.forcing.names) + len(scaler.attributes.names)
        self.shapes = {
            "lstm.weight_ih_l0": (4 * hidden_size, inputs),
            "lstm.weight_hh_l0": (4 * hidden_size, hidden_size),
            "lstm.bias_ih_l0": (4 * hidden_size,),
            "lstm.bias_hh_l0": (4 * hidden_size,),
            "head.net.0.weight": (1, hidden_size),
            "head.net.0.bias": (1,),
        }
        self.bytes_per_day = recurrence.bytes_per_day(hidden_size, inputs)

    def initial(self, random: np.random.Generator) -> Arrays:
        bound = self.hidden_size**-0.5
        weights = {name: random.uniform(-bound, bound, shape) for name, shape in self.shapes.items()}
        weights["lstm.bias_hh_l0"][self.hidden_size : 2 * self.hidden_size] = FORGET_BIAS
        return weights

    def attributes(self, scales: Scales, windows: Windows, dropout: Dropout | None) -> Tensor:
        return scales.attributes.apply(windows.attributes).nan_to_num()

    def flow(self, weights: Weights, scales: Scales, windows: Windows, dropout: Dropout | None = None) -> Tensor:
        standardised = recurrence.projection(
            scales.forcing.apply(windows.forcing),
            self.attributes(scales, windows, dropout),
            weights["lstm.weight_ih_l0"],
            weights["lstm.weight_hh_l0"],
            weights["lstm.bias_ih_l0"] + weights["lstm.bias_hh_l0"],
            weights["head.net.0.weight"][:, 0],
            windows.scored,
            dropout,
        )
        return scales.flow.undo(standardised + weights["head.net.0.bias"][:, None])

    def loss(self, weights: Weights, scales: Scales, windows: Windows, observed: Observed, dropout: Dropout) -> Tensor:
        return nse_loss(self.flow(weights, scales, windows, dropout), observed, scales)


class FastLstm(Lstm):
    """Starts its units as leaky stores with memories from a day to a season (after Tallec and Ollivier 2018).

    Under one large forget bias every unit starts saturated, and hundreds of steps go to undoing that.
    """

    def initial(self, random: np.random.Generator) -> Arrays:
        weights, hidden = super().initial(random), self.hidden_size
        log_days = random.uniform(0, np.log(LONGEST_MEMORY), hidden)
        weights["lstm.bias_hh_l0"][: 2 * hidden] = np.concatenate([-log_days, log_days])
        return weights
