"""Every quick command, start-up included, and its Python function: python -m benchmarks.commands FOLDER

FOLDER holds gb-download and us-download, the samples in their publishers' layouts. The rest is generated there.
"""

import json
import os
import subprocess
import sys
import time
from contextlib import redirect_stderr
from pathlib import Path

import pandas as pd

import flowkin
from catchments.generated import generate
from catchments.store import Store

STUDY = {"preset": "camels-gb-transfer", "periods": {"training": "2000-10-01:2009-09-29"}}
MEASURE = """
import resource, subprocess, sys, time
started = time.perf_counter()
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
print(time.perf_counter() - started, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1000)
"""


def timed(arguments, function=None, repeats=3):
    """The least of a few runs. A small process does the measuring, since a child's peak starts from its parent's."""
    command = [sys.executable, "-c", MEASURE, sys.executable, "-m", "flowkin", *arguments.split()]
    seconds, megabytes = min(tuple(map(float, subprocess.check_output(command).split())) for _ in range(repeats))
    line = f"flowkin {arguments}: {seconds:.2f} s, {megabytes:.0f} MB"
    if function:
        started = time.perf_counter()
        with open(os.devnull, "w") as nowhere, redirect_stderr(nowhere):
            function()
        line += f"; in Python {time.perf_counter() - started:.2f} s"
    print(line, flush=True)


def as_plain_folder(store, folder):
    (folder / "series").mkdir(parents=True)
    store.attributes.to_csv(folder / "attributes.csv")
    for first in range(0, len(store.gauges), 100):
        gauges = store.gauges[first : first + 100]
        for gauge, values in zip(gauges, store.series(gauges, store.variables, store.period)):
            table = pd.DataFrame(values, pd.Index(store.period.dates(), name="date"), list(store.variables))
            table.reset_index().to_parquet(folder / "series" / f"{gauge}.parquet")


def main(folder):
    os.chdir(folder)
    timed("--help")
    timed("init camels-gb-transfer")
    for name in ("gb", "us"):
        timed(f"prepare {name}-download {name}", lambda name=name: flowkin.prepare(f"{name}-download", name), 1)
    for count in (700, 7000):
        if not Path(f"g{count}-download").exists():
            generate(f"g{count}", count)
            as_plain_folder(Store.open(f"g{count}"), Path(f"g{count}-download"))
        timed(f"prepare g{count}-download g{count}-prepared --flow-unit mm/day", repeats=1)
    for store in ("gb", "us", "g700", "g7000"):
        gauge = Store.open(store).gauges[20]
        for by in ("spatial", "physical", "flow"):
            timed(f"rank {store} {gauge} --by {by} --top 10", lambda a=(store, gauge, by): flowkin.rank(*a), 2)
    studies = {"gb": {"preset": "camels-gb-transfer"}, "us": {"preset": "camels-us-ungauged"}}
    studies |= {store: STUDY | {"targets": {"sample": 3}} for store in ("g700", "g7000")}
    for store, study in studies.items():
        Path(f"{store}.yaml").write_text(json.dumps(study))
        timed(f"plan {store}.yaml --store {store}", lambda a=(study, store): flowkin.plan(*a), 1)
    timed("demo --out demo", repeats=1)
    timed("status demo", lambda: flowkin.status("demo"))
    timed("score demo/predictions", lambda: flowkin.score("demo/predictions"))
    timed("report demo", lambda: flowkin.report("demo"), 1)


if __name__ == "__main__":
    main(sys.argv[1])
