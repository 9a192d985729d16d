"""SS1 at one grid point over the 24 judging gauges: python -m benchmarks.accuracy GB_STORE [fast] [paper]"""

import sys

from benchmarks.setting import DEVICE, ONE_POINT, baselines, hardware, run_here, transfer

PAPER = {"recipe": "paper", "grid": ONE_POINT | {"learning_rate": 1e-3}, "pre_training": {"epochs": 30}}
VARIANTS = {
    "fast": {"grid": ONE_POINT | {"learning_rate": 1e-2}, "seeds": [0, 1, 2, 3] if DEVICE == "gpu" else [0]},
    "paper": PAPER,
    "paper, scaled on the pool": PAPER | {"scaling": "pool"},
}


def main(store, *recipes):
    print(hardware())
    for name, settings in VARIANTS.items():
        if name.startswith(recipes or ""):
            metrics, _, seconds = run_here(
                transfer(targets=list(baselines().index), experiments=["SS1"], **settings), store
            )
            print(f"{name}, {seconds:.0f} s\n{metrics.groupby('seed')['nse'].agg(['mean', 'median', 'min']).round(3)}")


if __name__ == "__main__":
    main(*sys.argv[1:])
