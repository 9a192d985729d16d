"""The kernels under TRITON_INTERPRET=1. `test_kernels.py` runs these."""

import numpy as np
import pytest
import torch
from triton.runtime.errors import OutOfResources

from benchmarks.kernel_error import errors
from trainables import devices, self_check
from trainables.fits import Schedule
from trainables.kernels import tiles


@pytest.mark.parametrize(
    ("hidden", "days", "batch", "scored", "daily", "static"),
    [(64, 12, 16, 5, 3, 21), (100, 4, 3, 1, 5, 35), (7, 5, 20, 5, 1, 0), (260, 2, 1, 1, 3, 21), (40, 4, 2, 2, 3, 90)],
)
def test_any_shape_agrees_with_float64(hidden, days, batch, scored, daily, static):
    assert max(errors(hidden, days, batch, scored, daily, static)) < 2e-3


def test_hidden_states_of_wide_inputs_agree_with_float64():
    assert max(errors(48, 4, 5, 3, daily=70, static=0, head=False)) < 2e-3


@pytest.mark.parametrize("hidden", [64, 128, 256])
def test_every_tuned_tile_agrees_with_float64(hidden, monkeypatch):
    forward, backward = (tiles.TUNED[direction][hidden] for direction in ("forward", "backward"))
    for turn in range(max(len(forward), len(backward))):
        chosen = {"forward": forward[turn % len(forward)], "backward": backward[turn % len(backward)]}
        monkeypatch.setattr(tiles, "candidates", lambda direction, *_, chosen=chosen: [chosen[direction]])
        assert max(errors(hidden, 3, max(tile.windows for tile in chosen.values()), 2)) < 2e-3


@pytest.mark.parametrize("shape", self_check.SHAPES[1:])
def test_each_shape_of_a_gpus_self_check_passes(shape, monkeypatch):
    monkeypatch.setattr(self_check, "SHAPES", [shape])
    assert self_check.check(torch.device("cpu")).lstm.startswith("Triton kernels, within")


def test_a_tile_that_the_card_refuses_gives_way_to_the_next(monkeypatch):
    class Refused:
        def __getitem__(self, grid):
            raise OutOfResources(2, 1, "shared memory")

    kernel = tiles.kernel
    monkeypatch.setattr(tiles, "_too_large", set())
    monkeypatch.setattr(tiles, "kernel", lambda *a: (Refused(), {}) if a[2].units == 128 else kernel(*a))
    assert max(errors(128, 3, 16, 2)) < 2e-3
    assert tiles._too_large


def test_a_fit_alone_equals_the_same_fit_in_a_pack_and_on_torch(bench, monkeypatch):
    assert devices.is_fused(torch.device("cpu"))
    bench.validation = type(bench.validation).parse("2001-06-01:2001-06-08")
    schedule = Schedule(1, 3, 4, scored_days=4, simulated_days=None)
    fit = bench.fit(schedule=schedule, sequence_length=3)
    others = [
        bench.fit(slice(3, 6), schedule, sequence_length=3, seed=1, dropout=0.6),
        bench.fit(schedule=schedule, sequence_length=3, learning_rate=1e12),
    ]
    [(outcome, alone)] = bench.train(fit)
    _, (diverged, _), (packed_outcome, packed) = bench.train(*others, fit, packed=True)
    monkeypatch.setattr(devices, "is_fused", lambda device: False)
    [(_, unfused)] = bench.train(fit)
    assert "diverged" in diverged.error
    assert packed_outcome.score == pytest.approx(outcome.score, abs=1e-5)
    for name in alone:
        np.testing.assert_allclose(packed[name], alone[name], atol=1e-6)
        assert np.abs(unfused[name] - alone[name]).mean() < 1e-4  # three steps move a weight by about 2e-2
