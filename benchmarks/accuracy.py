"""SS1 over the 24 judging gauges: python -m benchmarks.accuracy GB_STORE [defaults] [seeds] [fast] [paper]"""

import sys

from benchmarks.setting import ONE_POINT, PAPER_TARGETS, baselines, hardware, run_here, transfer

PAPER = {"recipe": "paper", "grid": ONE_POINT | {"learning_rate": 1e-3}, "pre_training": {"epochs": 30}}
VARIANTS = {
    "defaults": {},
    "seeds": {"seeds": [0, 1, 2, 3]},
    "fast, one model at one point": {"grid": ONE_POINT | {"learning_rate": 1e-2}, "members": 1},
    "paper": PAPER,
    "paper, scaled on the pool": PAPER | {"scaling": "pool"},
}
SEEDED = 12  # of the gauges


def main(store, *names):
    print(hardware())
    for name, settings in VARIANTS.items():
        if name.startswith(names or ""):
            targets = list(baselines().index)[: SEEDED if "seeds" in settings else None]
            metrics, _, seconds = run_here(transfer(targets=targets, experiments=["SS1"], **settings), store)
            nse = metrics.pivot_table("nse", "target", "seed", sort=False)
            summary = nse.agg(["mean", "median", "min"])
            summary.loc["the paper's three"] = nse.loc[PAPER_TARGETS].mean()
            if "seeds" in settings:
                nse["sd"] = nse.std(axis=1)
                print(f"Standard deviation between seeds: mean {nse['sd'].mean():.4f}, most {nse['sd'].max():.4f}")
            print(f"{name}, {seconds:.0f} s", nse.round(3), summary.round(4), sep="\n", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
