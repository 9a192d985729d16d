"""The walks as a differentiable function of one member's inputs and weights."""

from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import pad

from trainables.cpu import walks


def _panels(matrix: Tensor) -> Tensor:
    return matrix.unflatten(1, (-1, walks.LANES)).transpose(0, 1).contiguous()


class _States(torch.autograd.Function):
    """Of sizes that the walks take. weights: [4H, inputs + H]; bias: [batch, 4H]."""

    @staticmethod
    def forward(ctx: Any, daily: Tensor, weights: Tensor, bias: Tensor, scored: int) -> Tensor:
        (days, batch, inputs), hidden = daily.shape, len(weights) // 4
        saved = days if any(ctx.needs_input_grad) else 1
        z = daily.new_empty(days + 1, batch, inputs + hidden)
        gates, cells = daily.new_empty(saved, batch, 4 * hidden), daily.new_empty(saved + 1, batch, hidden)
        z[0], cells[0] = 0, 0
        z[:-1, :, :inputs] = daily
        walks.forward(*(part.detach().numpy() for part in (z, _panels(weights.T), bias.contiguous(), gates, cells)))
        ctx.kept = z, weights.detach(), gates, cells
        return z[-scored:, :, inputs:]

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor | None, ...]:
        z, weights, gates, cells = vars(ctx).pop("kept")
        wx, wh = weights.tensor_split([-cells.shape[2]], 1)
        bias = torch.zeros_like(gates[0])
        walks.backward(*(part.numpy() for part in (gradients[0].contiguous(), _panels(wh), gates, cells, bias)))
        daily = gates @ wx if ctx.needs_input_grad[0] else None
        return daily, (z[:-1].flatten(0, 1).T @ gates.flatten(0, 1)).T, bias, None


def states(daily: Tensor, static: Tensor, wx: Tensor, wh: Tensor, bias: Tensor, scored: int) -> Tensor:
    """`recurrence.states`, without the members axis."""
    inputs, hidden = daily.shape[2], wh.shape[1]
    spare = -hidden % walks.LANES  # units of no weight, which stay at zero
    # Static inputs add the same to a window's gates each day.
    bias = pad(torch.addmm(bias, static, wx[:, inputs:].T).unflatten(1, (4, -1)), (0, spare))
    weights = pad(torch.cat([wx[:, :inputs], wh], 1).unflatten(0, (4, -1)), (0, spare, 0, spare))
    padded: Tensor = _States.apply(daily, weights.flatten(0, 1), bias.flatten(1), scored)
    return padded[..., :hidden] if spare else padded
