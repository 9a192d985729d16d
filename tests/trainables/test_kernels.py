"""Triton decides at import whether it interprets, so the cases in `interpreted.py` run in a process of their own."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

pytest.importorskip("triton")

from benchmarks import offline_compile
from trainables.kernels import tiles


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


@pytest.mark.parametrize("hidden", [64, 128, 256])
@pytest.mark.parametrize("capability", offline_compile.SHARED_BYTES)
def test_every_launch_of_the_default_study_has_a_tuned_tile_that_fits_the_card_and_spills_nothing(capability, hidden):
    for members, batch in offline_compile.PACKS:
        launches = offline_compile.launches(capability, hidden, members, batch)
        assert sum(launch.tile is not None for launch in launches) == 3  # simulating, forward and backward
        for launch in launches:
            assert launch.shared_bytes <= offline_compile.SHARED_BYTES[capability], launch
            assert launch.spilled_bytes == 0, launch
            if launch.tile:
                tuned = tiles.TUNED[launch.kernel.partition("_")[0]][hidden]
                assert launch.tile in [tile._replace(windows=min(tile.windows, batch)) for tile in tuned], launch


@pytest.mark.parametrize("hidden", [32, 2048])
def test_other_sizes_fit_a_card_with_little_shared_memory(hidden):
    launches = offline_compile.launches(89, hidden, 1, 16, attributes=50)
    assert max(launch.shared_bytes for launch in launches) <= offline_compile.SHARED_BYTES[89]
