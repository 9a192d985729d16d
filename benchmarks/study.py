"""Studies of the paper's targets, through the command line and Ray: python -m benchmarks.study GB_STORE NAME"""

import json
import sys
import tempfile
from pathlib import Path

import pandas as pd

from benchmarks.setting import ONE_POINT, hardware, transfer
from benchmarks.timing import as_process

POINT = {"grid": ONE_POINT | {"learning_rate": 1e-2}}
PAPER = ["39010", "12007", "33023"]
# Held out with the paper's, so that methods can be tried on the same model at gauges that are not scored.
DEVELOPMENT = "12002 15039 20003 23001 23016 27026 27032 28003 33026 38003 39120 39143 41001 41006 49002 54002"
ONE_ASTL = {"experiments": ["ASTL"], "hold_out_groups": 1}
STUDIES = {
    "one-target": {"targets": ["39010"]},
    "three-targets": {},
    # The parts of the preset that a CPU can train.
    "tutorial": POINT | {"experiments": ["NTL", "SS1", "FS1", "PS-All-1"]},
    "nearest": {"experiments": ["SS1"]},
    "all-sources-64": ONE_ASTL | POINT,
    "all-sources-128": ONE_ASTL
    | {"targets": PAPER + DEVELOPMENT.split(), "grid": POINT["grid"] | {"hidden_size": 128, "dropout": 0.2}},
}


def main(store, name):
    with tempfile.TemporaryDirectory() as folder:
        study, out = Path(folder, "study.yaml"), Path(folder, "out")
        study.write_text(json.dumps(transfer(**STUDIES[name])))
        seconds = as_process("run", study, store=store, out=out).seconds
        size = sum(file.stat().st_size for file in out.rglob("*"))
        test = pd.read_parquet(out / "metrics.parquet").query("period == 'test' and target in @PAPER")
    nse = test.pivot_table("nse", "experiment", "target", margins=True, margins_name="mean", sort=False).drop("mean")
    print(f"{hardware()}: {seconds:.0f} s, {size / 1e6:.0f} MB\n{nse.to_string(float_format='%.3f')}")


if __name__ == "__main__":
    main(*sys.argv[1:])
