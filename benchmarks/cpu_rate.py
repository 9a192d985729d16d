"""The fast recipe on one core, against that core's matrix products: python -m benchmarks.cpu_rate GB_STORE"""

import sys
from dataclasses import replace
from unittest.mock import patch

import torch
from torch.utils.benchmark import Timer

from benchmarks.setting import hardware
from benchmarks.training import first_fit, seconds_to_train
from trainables import recurrence


def matrix_rate(size=1024):
    """FLOP/s."""
    timer = Timer("one @ other", globals={"one": torch.rand(size, size), "other": torch.rand(size, size)})
    return 2 * size**3 / timer.blocked_autorange(min_run_time=1).median


def main(store):
    torch.set_num_threads(1)
    peak = matrix_rate()
    print(f"{hardware()}; a large product: {peak / 1e9:.0f} GFLOP/s a core")
    for hidden in (32, 50, 64, 100, 128, 256):
        dataset, fit = first_fit(store, hidden=hidden)
        fit = replace(fit, schedule=replace(fit.schedule, rounds=1))  # with its validation
        ours = seconds_to_train(dataset, fit, 1) / fit.steps_per_round
        with patch("trainables.cpu.lstm.states", recurrence.on_torch):
            torchs = seconds_to_train(dataset, fit, 1) / fit.steps_per_round
        # The products that a day cannot do without: forward, back to the state, and to the weights.
        terms = 3 * hidden + 2 * len(dataset.forcing_names)
        rate = fit.schedule.batch * (fit.warm_up + fit.schedule.scored_days) * 2 * 4 * hidden * terms / ours
        print(
            f"hidden {hidden}: {ours * 1e3:.1f} ms a step, {torchs * 1e3:.1f} on torch.nn.LSTM; "
            f"{rate / 1e9:.0f} GFLOP/s, {rate / peak:.0%} of the product's",
            flush=True,
        )


if __name__ == "__main__":
    main(sys.argv[1])
