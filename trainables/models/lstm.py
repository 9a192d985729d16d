"""One LSTM layer, dropout and a linear head: NeuralHydrology's `cudalstm`, with the same names for its weights."""

import numpy as np
from torch import Tensor

from trainables import recurrence
from trainables.dropout import Dropout
from trainables.models import layers
from trainables.models.base import Model, Weights, nse_loss, window_loss
from trainables.models.spec import Arrays
from trainables.scaling import Scaler
from trainables.windows import Observed, PackScaler, Windows


class Lstm(Model):
    def __init__(self, hidden_size: int, scaler: Scaler) -> None:
        self.scaler = scaler
        inputs = len(scaler.forcing.names) + len(scaler.attributes.names)
        self.shapes = layers.lstm_shapes(inputs, hidden_size) | layers.linear_shapes("head.net.0", hidden_size, 1)
        self.bytes_per_day = recurrence.bytes_per_day(hidden_size, inputs)
        self.state_size = 2 * hidden_size

    def initial(self, random: np.random.Generator) -> Arrays:
        weights = layers.uniform(self.shapes, random)
        layers.set_forget_bias(weights)
        return weights

    def attributes(self, scales: PackScaler, windows: Windows, dropout: Dropout | None) -> Tensor:
        return scales.attributes.apply(windows.attributes).nan_to_num()

    def flow(self, weights: Weights, scales: PackScaler, windows: Windows, dropout: Dropout | None = None) -> Tensor:
        standardised = recurrence.projection(
            scales.forcing.apply(windows.forcing),
            self.attributes(scales, windows, dropout),
            *layers.lstm_weights(weights),
            weights["head.net.0.weight"][:, 0],
            windows.scored,
            dropout,
            windows.state,
        )
        return scales.flow.undo(standardised + weights["head.net.0.bias"][:, None])

    def loss(
        self, weights: Weights, scales: PackScaler, windows: Windows, observed: Observed, dropout: Dropout
    ) -> Tensor:
        return nse_loss(self.flow(weights, scales, windows, dropout), observed, scales)


class FastLstm(Lstm):
    """As the fast recipe trains it."""

    error = staticmethod(window_loss)

    def initial(self, random: np.random.Generator) -> Arrays:
        weights = super().initial(random)
        layers.spread_memories(weights, random)
        return layers.scaled(weights, self.rate_factors())

    def loss(
        self, weights: Weights, scales: PackScaler, windows: Windows, observed: Observed, dropout: Dropout
    ) -> Tensor:
        return self.error(self.flow(weights, scales, windows, dropout), observed)
