"""The LSTM as the fast recipe trains it for gauges that it will never see."""

from torch import Tensor

from trainables.dropout import Dropout
from trainables.models import layers
from trainables.models.lstm import FastLstm
from trainables.models.spec import Arrays
from trainables.windows import PackScaler, Windows


class BlurredLstm(FastLstm):
    def attributes(self, scales: PackScaler, windows: Windows, dropout: Dropout | None) -> Tensor:
        return layers.blurred_attributes(scales, windows, dropout)


class RegionalLstm(BlurredLstm):
    """That of the ungauged study."""

    def rate_factors(self) -> Arrays:
        return layers.slow_attributes(self.scaler)
