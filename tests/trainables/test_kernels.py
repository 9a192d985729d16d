"""Triton decides at import whether it interprets, so the cases in `interpreted.py` run in a process of their own."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

pytest.importorskip("triton")

from benchmarks.offline_compile import compiled
from trainables.kernels import tiles

SHARED_MEMORY = 99 * 1024  # for a block, on an RTX 4090, A10G or L4


def test_under_the_interpreter():
    command = [
        sys.executable,
        "-m",
        "pytest",
        "-q",
        "-p",
        "no:cacheprovider",
        Path(__file__).with_name("interpreted.py"),
    ]
    result = subprocess.run(command, env=os.environ | {"TRITON_INTERPRET": "1"}, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr


@pytest.mark.parametrize("direction", ["forward", "backward"])
@pytest.mark.parametrize("hidden", [32, 64, 128, 256, 2048])
def test_some_tile_fits_a_card_with_little_shared_memory(direction, hidden):
    candidates = reversed(tiles.candidates(direction, hidden, 1, 16))
    assert any(compiled(direction, hidden, tile, 89, width=64).metadata.shared <= SHARED_MEMORY for tile in candidates)
