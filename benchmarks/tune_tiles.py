"""Time every sensible tile of the walks on this GPU, for `trainables.kernels.tiles.TUNED`."""

import multiprocessing
from itertools import product

import torch

from trainables.kernels import tiles
from trainables.kernels.tiles import Tile

DAYS, WIDTH = 64, 32
PACKS = {"wide": (33, 256), "many": (264, 16), "few": (4, 128)}  # members, batch


def choices(hidden):
    resident = [(windows, hidden, hidden, flip) for windows, flip in product((16, 32, 64), (0, 1)) if hidden <= 128]
    streamed = [
        (windows, units, summed, flip)
        for windows, (units, summed, flip) in product(
            (16, 32, 64),
            [
                (16, 256, 0),
                (32, 256, 0),
                (64, 256, 0),
                (16, 256, 1),
                (32, 256, 1),
                (64, 64, 1),
                (128, 64, 1),
                (64, 64, 0),
            ],
        )
        if hidden == 256
    ]
    return [Tile(*shape, warps, stages) for shape, warps, stages in product(resident + streamed, (4, 8), (2, 3))]


def walk_once(direction, hidden, tile, members, batch):
    """A function that launches one walk on random values."""

    def values(*shape, dtype=torch.float16):
        return torch.empty(members, *shape, device="cuda", dtype=dtype).uniform_(0, 0.05)

    w, gates, cells = values(4 * hidden, WIDTH + hidden), values(DAYS, batch, 4 * hidden), values(DAYS, batch, hidden)
    states = values(4, batch, hidden, dtype=torch.float32)
    walk, constants = tiles.kernel(direction, hidden, tile)
    if direction == "forward":
        z = values(DAYS + 1, batch, WIDTH + hidden)
        arguments, constants = (z, w, z, gates, cells, states, DAYS), constants | {"SAVE": True, "PROJECTED": False}
    else:
        scored = 1 if batch == 256 else DAYS // 2
        given, dg = values(scored, batch, hidden), values(DAYS + 1, batch, 4 * hidden)
        arguments = given, w, gates, cells, dg, states, DAYS, scored
    launch = walk[batch // tile.windows, members]
    return lambda: launch(*arguments, batch, D=WIDTH, H=hidden, **constants, num_warps=tile.warps)


def _warm(choice):
    try:
        walk_once(*choice, 1, 64)()
    except Exception:  # too large for the card, or refused by the compiler
        return False
    return True


def microseconds(launch):
    """For one day."""
    launch()
    start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
    start.record()
    for _ in range(3):
        launch()
    end.record()
    end.synchronize()
    return start.elapsed_time(end) * 1000 / 3 / DAYS


def main():
    every = [(way, hidden, tile) for way, hidden in product(tiles.TUNED, (64, 128, 256)) for tile in choices(hidden)]
    with multiprocessing.get_context("spawn").Pool(14) as pool:  # compiling into Triton's cache is the slow part
        every = [choice for choice, works in zip(every, pool.map(_warm, every, 4)) if works]
    times = {}
    for (way, hidden, tile), (pack, (members, batch)) in product(every, PACKS.items()):
        if tile.windows == 16 or pack == "wide":
            took = microseconds(walk_once(way, hidden, tile, members, batch))
            times.setdefault((way, hidden, pack), []).append((round(took, 2), tuple(tile)))
    for case, results in sorted(times.items()):
        print(*case, "µs a day:", *sorted(results)[:4])
    return times


if __name__ == "__main__":
    main()
