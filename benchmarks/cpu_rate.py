"""The fast recipe on one core: python -m benchmarks.cpu_rate GB_STORE"""

import sys
from dataclasses import replace
from unittest.mock import patch

import torch

from benchmarks.setting import hardware
from benchmarks.training import first_fit, seconds_to_train
from trainables import recurrence
from trainables.cpu import vectors


def main(store):
    torch.set_num_threads(1)
    print(hardware())
    for hidden in (32, 50, 64, 100, 128, 256):
        dataset, fit = first_fit(store, hidden=hidden)
        fit = replace(fit, schedule=replace(fit.schedule, rounds=3))  # with its validation
        steps = fit.rounds * fit.steps_per_round
        ours = seconds_to_train(dataset, fit, 1) / steps
        with patch.object(vectors, "HAS_BFLOAT16", False):
            plain = seconds_to_train(dataset, fit, 1) / steps
        with patch.object(recurrence, "_kernels", lambda daily: None):
            torchs = seconds_to_train(dataset, fit, 1) / steps
        # The products that a day cannot do without: forward, back to the state, and to the weights.
        terms = 3 * hidden + 2 * len(dataset.forcing_names)
        rate = fit.batch * fit.window * 2 * 4 * hidden * terms / ours
        print(
            f"hidden {hidden}: {ours * 1e3:.2f} ms a step, {plain * 1e3:.2f} in float32, "
            f"{torchs * 1e3:.2f} on torch.nn.LSTM; {rate / 1e9:.0f} GFLOP/s",
            flush=True,
        )


if __name__ == "__main__":
    main(sys.argv[1])
