"""Successive halving beside the exhaustive grid: python -m benchmarks.halving GB_STORE

The targets are a seeded sample. A CPU takes fewer of them.
"""

import sys
import time

import pandas as pd

from benchmarks.setting import DEVICE, hardware, run_here, transfer


def main(store):
    print(hardware())
    rows = {}
    for search in ("halving", "grid"):
        study = transfer(
            experiments=["SS1"], search=search, members=1, targets={"sample": 12 if DEVICE == "gpu" else 4, "seed": 1}
        )
        started = time.process_time()
        metrics, fits, seconds = run_here(study, store)
        seconds = seconds if DEVICE == "gpu" else time.process_time() - started
        work = fits.loc[fits["stage"] == "pre-training", "work"].sum()
        rows[search] = {"mean test NSE": metrics["nse"].mean(), "work": work, "seconds": seconds}
        print(search, dict(zip(metrics["target"], metrics["nse"].round(3))), flush=True)
    table = pd.DataFrame(rows)
    print(table.assign(ratio=table["halving"] / table["grid"]).to_string(float_format="%.4g"))


if __name__ == "__main__":
    main(sys.argv[1])
