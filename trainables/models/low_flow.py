"""A loss in which droughts count as well as floods."""

from torch import Tensor

from trainables.models.base import window_loss
from trainables.windows import Observed


def low_flow_loss(flow: Tensor, observed: Observed, weight: float = 0.4) -> Tensor:
    """`window_loss`, plus the same on a logarithmic scale. asinh is a logarithm that allows zero and negative flow."""
    knee = (0.1 * observed.spread + 0.01)[:, None]
    logarithmic = Observed((observed.flow / knee).asinh(), observed.known, observed.spread * 0 + 0.9)
    return window_loss(flow, observed) + weight * window_loss((flow / knee).asinh(), logarithmic)
