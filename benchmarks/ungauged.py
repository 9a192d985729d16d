"""The ungauged preset and its temporal test, through the command line: python -m benchmarks.ungauged US_STORE OUT IDS

IDS is a file of the gauges to score. The ensemble's models are then corrected by donors, which trains nothing more.
"""

import json
import sys
from pathlib import Path

import pandas as pd

from benchmarks.setting import hardware
from benchmarks.timing import as_process

STUDIES = {
    "preset": {"experiments": ["PUB", "PUR", "temporal"]},
    "donors": {"donors": True, "models": ["lstm", "hbv-beta-gamma", "ensemble"]},
}


def show(table, values, rows, statistic="median"):
    print(table.pivot_table(values, rows, "model", statistic, sort=False).to_string(float_format="%.3f"), end="\n\n")


def main(store, folder, ids, *names):
    (folder := Path(folder)).mkdir(parents=True, exist_ok=True)
    for name in names or STUDIES:
        study, out = folder / f"{name}.yaml", folder / name
        study.write_text(json.dumps({"preset": "camels-us-ungauged", "scored": {"file": ids}} | STUDIES[name]))
        cost = as_process("run", study, store=store, out=out, cache=folder / "cache")
        metrics, fits = (pd.read_parquet(out / f"{table}.parquet") for table in ("metrics", "fits"))
        print(f"{name}, on {hardware()}: {cost}; {len(fits)} fits, {metrics['target'].nunique()} scored gauges")
        show(fits.assign(trained="seconds"), "seconds", "trained", "sum")
        for score in ("nse", "kge"):
            print(f"Median {score.upper()}")
            show(metrics, score, "experiment")
        print("R² of trends")
        show(pd.read_parquet(out / "trend_skill.parquet"), "r2", ["experiment", "statistic"])


if __name__ == "__main__":
    main(*sys.argv[1:])
