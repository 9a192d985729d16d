"""The LSTM as `fit` trains it."""

from trainables.models.low_flow import low_flow_loss
from trainables.models.regional_lstm import BlurredLstm


class LowFlowLstm(BlurredLstm):
    error = staticmethod(low_flow_loss)
