"""A pack of one-layer LSTMs: all at once where Triton serves the card, and elsewhere one by one.

daily: [members, days, batch, inputs]; static: [members, batch, inputs], repeated each day and given no gradient.
Weights are torch.nn.LSTM's with a leading members axis, and the two biases summed. States start at zero.
"""

import warnings

import torch
from torch import Tensor

from trainables import devices
from trainables.dropout import Dropout

# cuDNN copies each member's weights into a buffer of its own, which is small beside a year of days.
warnings.filterwarnings("ignore", "RNN module weights are not part of single contiguous chunk")


def bytes_per_day(hidden_size: int, inputs: int) -> int:
    """Working memory of the fused kernel for one day of one window, forward and backward."""
    return 22 * max(32, 1 << (hidden_size - 1).bit_length()) + 8 * inputs + 128


def states(daily: Tensor, static: Tensor, wx: Tensor, wh: Tensor, bias: Tensor, scored: int) -> Tensor:
    """[members, scored, batch, hidden]: the hidden states of the last `scored` days."""
    if devices.is_fused(daily.device):
        from trainables.kernels import fused

        return fused.states(daily, static, wx, wh, bias, scored)
    one = on_torch
    if daily.is_cpu and daily.dtype == torch.float32:
        from trainables.cpu import lstm

        one = lstm.states
    hidden = [one(*own, scored) for own in zip(daily, static, wx, wh, bias)]
    return torch.stack(hidden) if len(hidden) > 1 else hidden[0][None]


def on_torch(daily: Tensor, static: Tensor, wx: Tensor, wh: Tensor, bias: Tensor, scored: int) -> Tensor:
    """One member, on torch.nn.LSTM's kernel."""
    x = torch.cat([daily, static.expand(len(daily), -1, -1)], 2)
    start, weights = (x.new_zeros(1, x.shape[1], wh.shape[1]),) * 2, (wx, wh, bias, torch.zeros_like(bias))
    return torch.lstm(x, start, weights, True, 1, 0, torch.is_grad_enabled(), False, False)[0][-scored:]


def projection(
    daily: Tensor, static: Tensor, wx: Tensor, wh: Tensor, bias: Tensor, head: Tensor, scored: int,
    dropout: Dropout | None,
) -> Tensor:  # fmt: skip
    """[members, scored, batch]: `states`, after dropout, times `head` [members, hidden]."""
    if devices.is_fused(daily.device):
        from trainables.kernels import fused

        dropout = dropout or Dropout(head.new_zeros(len(head)), head.new_zeros(len(head), dtype=torch.int32))
        return fused.projection(daily, static, wx, wh, bias, head, scored, dropout)
    hidden = states(daily, static, wx, wh, bias, scored)
    if dropout:
        hidden = hidden * dropout.kept(*hidden.shape[1:])
    return (hidden.flatten(1, 2) @ head[..., None]).view(hidden.shape[:3])
