"""The whole preset through the command line and Ray: python -m benchmarks.study GB_STORE OUT [TARGET ...]. GPU only."""

import json
import subprocess
import sys
import time
from pathlib import Path

import pandas as pd

from benchmarks.setting import hardware, transfer


def main(store, out, *targets):
    study = Path(f"{out}.yaml")
    study.write_text(json.dumps(transfer(**{"targets": targets} if targets else {})))
    started = time.perf_counter()
    subprocess.run([sys.executable, "-m", "flowkin", "run", study, "--store", store, "--out", out], check=True)
    seconds, size = time.perf_counter() - started, sum(file.stat().st_size for file in Path(out).rglob("*"))
    nse = pd.read_parquet(f"{out}/metrics.parquet").query("period == 'test'").groupby("experiment")["nse"].mean()
    print(f"{hardware()}: {seconds:.0f} s, {size / 1e6:.0f} MB; SS1 {nse['SS1']:.3f}, ASTL {nse['ASTL']:.3f}")


if __name__ == "__main__":
    main(*sys.argv[1:])
