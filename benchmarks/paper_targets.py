"""As much of the paper's study as a CPU can train: python -m benchmarks.paper_targets GB_STORE FOLDER

SS1 is as in the preset, search included. ASTL takes one point of the grid, and one model serves the three targets.
A run in FOLDER resumes.
"""

import sys

import pandas as pd

import flowkin
from benchmarks.setting import ONE_POINT, hardware, transfer

STUDIES = {
    "SS1": {},
    "ASTL": {"grid": ONE_POINT | {"learning_rate": 1e-2}, "hold_out_groups": 1},
}


def main(store, folder, *names):
    print(hardware())
    for name in names or STUDIES:
        results = flowkin.run(transfer(experiments=[name], **STUDIES[name]), store, f"{folder}/{name}")
        fits = pd.read_parquet(f"{folder}/{name}/fits.parquet")
        print(f"{results}\n{len(fits)} fits took {fits['seconds'].sum() / 60:.0f} min of one worker", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
