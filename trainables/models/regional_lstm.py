"""The LSTM as the fast recipe trains it for gauges that it will never see."""

from torch import Tensor

from trainables.dropout import Dropout
from trainables.models.base import Weights, window_loss
from trainables.models.layers import blurred_attributes
from trainables.models.lstm import FastLstm
from trainables.windows import Observed, Scales, Windows


class RegionalLstm(FastLstm):
    def attributes(self, scales: Scales, windows: Windows, dropout: Dropout | None) -> Tensor:
        return blurred_attributes(scales, windows, dropout)

    def loss(self, weights: Weights, scales: Scales, windows: Windows, observed: Observed, dropout: Dropout) -> Tensor:
        return window_loss(self.flow(weights, scales, windows, dropout), observed)
