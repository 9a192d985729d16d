"""The fused LSTM's forward and backward pass beside the reference spike's, and its error against float64. GPU only."""

import sys
from statistics import median

import torch

from benchmarks.kernel_error import errors, problem
from benchmarks.setting import SHARED, TORCH_DEVICE, hardware, seconds
from trainables import recurrence


def typical_seconds(work):
    seconds(work)  # which compiles
    return median(seconds(lambda: [work() for _ in range(3)]) / 3 for _ in range(5))


def rate(hidden, members=33, days=365, batch=256, scored=1):
    """Windows a second, from float32 inputs to the weights' gradients."""
    values, dropout = problem(hidden, members, days, batch, device=TORCH_DEVICE)

    def once():
        torch.autograd.grad(recurrence.projection(*values, scored, dropout).square().sum(), values[2:])

    return members * batch / typical_seconds(once)


def spike_rate(hidden, members=33, days=365, batch=256):
    sys.path.insert(0, str(SHARED / "spikes"))
    from population_lstm import PopulationLSTM

    x = torch.randn(members, days, batch, 32, device="cuda").half()
    weights = [(torch.randn(members, n, 4 * hidden, device="cuda") * 0.05).requires_grad_() for n in (32, hidden)]

    def once():
        torch.autograd.grad(PopulationLSTM.apply(x, *weights, 1).square().sum(), weights)

    return members * batch / typical_seconds(once)


def main():
    print(hardware())
    for hidden in (64, 128, 256):
        ours, spike = rate(hidden), spike_rate(hidden)
        error = max(errors(hidden, 365, 32, 5, device="cuda"))
        print(f"hidden {hidden}: {ours:,.0f} samples/s; spike {spike:,.0f}; {ours / spike:.2f}×; error {error:.0e}")
    for hidden in (20, 100, 300):
        print(
            f"hidden {hidden}: {rate(hidden):,.0f} samples/s; error {max(errors(hidden, 90, 5, 5, device='cuda')):.0e}"
        )


if __name__ == "__main__":
    main()
