"""How far the fused LSTM is from torch.nn.LSTM in float64."""

import torch

from trainables.dropout import Dropout
from trainables.kernels import fused


def problem(hidden, members, days, batch, daily=3, static=21, device="cpu"):
    """Random (daily, static, input weights, recurrent weights, bias, head) and a dropout."""
    generator = torch.Generator(device).manual_seed(hidden)

    def draw(*shape, spread=hidden**-0.5):
        return (torch.rand(members, *shape, generator=generator, device=device) * 2 - 1) * spread

    weights = [draw(4 * hidden, daily + static), draw(4 * hidden, hidden), draw(4 * hidden), draw(hidden)]
    weights[2][:, hidden : 2 * hidden] += 3
    seeds = torch.arange(members, dtype=torch.int32, device=device) * 7919 - 5
    dropout = Dropout(torch.full((members,), 0.4, device=device), seeds)
    inputs = [draw(days, batch, daily, spread=1.7), draw(batch, static, spread=1.7)]
    return [*inputs, *(weight.requires_grad_() for weight in weights)], dropout


def errors(hidden, days, batch, scored, daily=3, static=21, head=True, device="cpu"):
    """Relative errors of the last member's output and gradients."""
    values, dropout = problem(hidden, 2, days, batch, daily, static, device)
    learned = [values[0].requires_grad_(), *values[2 : 6 if head else 5]]
    got = fused.projection(*values, scored, dropout) if head else fused.states(*values[:5], scored)
    direction = torch.randn(got.shape, generator=torch.Generator().manual_seed(0)).to(device) * 1e-4
    got = [got, *torch.autograd.grad(got, learned, direction)]

    x, attributes, wx, wh, bias, weight = (value[-1].double() for value in values)
    weights = {"weight_ih_l0": wx, "weight_hh_l0": wh, "bias_ih_l0": bias, "bias_hh_l0": torch.zeros_like(bias)}
    lstm = torch.nn.LSTM(daily + static, hidden).to(device).double()
    with torch.backends.cudnn.flags(enabled=False):
        want = torch.func.functional_call(lstm, weights, torch.cat([x, attributes.expand(days, -1, -1)], 2))[0][
            -scored:
        ]
    if head:
        want = (want * dropout.kept(*want.shape)[-1]) @ weight
    want = [want, *(gradient[-1] for gradient in torch.autograd.grad(want, learned, direction[-1].double()))]
    return [((a[-1] - b).norm() / b.norm()).item() for a, b in zip(got, want)]
