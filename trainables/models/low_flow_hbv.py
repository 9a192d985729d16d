"""The δ model as `fit` trains it, on the same loss as its LSTMs."""

from trainables.models.hbv import Hbv
from trainables.models.low_flow import low_flow_loss


class LowFlowHbv(Hbv):
    error = staticmethod(low_flow_loss)
