"""The kernels' real launches, compiled for a card that is not there: python -m benchmarks.offline_compile 80 89 90"""

import re
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from types import SimpleNamespace
from typing import NamedTuple
from unittest.mock import patch

import torch
import triton
from triton.backends.compiler import GPUTarget

from trainables.dropout import Dropout
from trainables.kernels import fused, tiles

SHARED_BYTES = {80: 166_912, 89: 101_376, 90: 232_448}  # for one block, on an A100, an L4 or RTX 4090, and an H100
# members, batch: simulating one gauge; the fast recipe's at 365, 180 and 90 days; the paper's
PACKS = ((18, 4), (18, 8), (18, 16), (18, 32), (33, 256))


class Launch(NamedTuple):
    kernel: str
    tile: tiles.Tile | None
    shared_bytes: int
    spilled_bytes: int


def _launch(kernel):
    with tempfile.NamedTemporaryFile(suffix=".cubin") as file:
        file.write(kernel.asm["cubin"])
        file.flush()
        usage = subprocess.check_output([triton.knobs.nvidia.cuobjdump.path, "-res-usage", file.name], text=True)
    constants = {kernel.src.fn.arg_names[place[0]]: value for place, value in kernel.src.constants.items()}
    tile = None
    if "BT" in constants:
        shape = (constants[name] for name in ("BT", "CH", "KC", "FLIP"))
        tile = tiles.Tile(*shape, kernel.metadata.num_warps, constants["STAGES"])
    return Launch(kernel.name, tile, kernel.metadata.shared, int(re.search(r"STACK:(\d+)", usage)[1]))


@contextmanager
def absent_card(capability):
    """Triton compiles and loads as for that card, and runs nothing. Yields the list of what it would have run."""
    launches, run = [], triton.runtime.JITFunction.run
    driver = SimpleNamespace(
        utils=SimpleNamespace(
            get_device_properties=lambda device: {"max_shared_mem": SHARED_BYTES[capability]},
            load_binary=lambda *_: (1, 1, 0, 0, 1024),
            unload_module=lambda module: None,
        ),
        get_current_device=lambda: capability,
        get_current_stream=lambda device=None: 0,
        get_current_target=lambda: GPUTarget("cuda", capability, 32),
        launcher_cls=lambda source, metadata: lambda *_, **__: None,
    )

    def recorded(*arguments, **options):
        launches.append(_launch(run(*arguments, **options)))

    with (
        patch.object(triton.runtime.driver, "_active", driver),
        patch.object(triton.runtime.JITFunction, "run", recorded),
        patch.object(tiles, "_too_large", set()),
    ):
        yield launches


def launches(capability, hidden, members, batch, attributes=21):
    """Of a training step and of a simulation."""

    def values(*shape):
        return torch.empty(members, *shape, device="meta")

    weights = values(4 * hidden, 3 + attributes), values(4 * hidden, hidden), values(4 * hidden), values(hidden)
    inputs = values(365, batch, 3), values(batch, attributes)
    dropout = Dropout(values(), values().int())
    with absent_card(capability) as found:
        fused.projection(*inputs, *weights, 365, dropout, None)
        learned = [weight.requires_grad_() for weight in weights]
        torch.autograd.grad(fused.projection(*inputs, *learned, 365, dropout, None).sum(), learned)
    return found


if __name__ == "__main__":
    for capability in map(int, sys.argv[1:]):
        for hidden in tiles.TUNED["forward"]:
            for pack in PACKS:
                for launch in launches(capability, hidden, *pack):
                    if launch.tile or launch.spilled_bytes:
                        print(f"sm_{capability}, hidden {hidden}, pack {pack}:", *launch, flush=True)
