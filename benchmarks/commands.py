"""Every command and its Python function, small and large: python -m benchmarks.commands FOLDER

FOLDER holds gb-download and us-download, the samples in their publishers' layouts. The rest is generated there.
"""

import json
import os
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import csv

from benchmarks.setting import hardware, transfer
from benchmarks.timing import timed
from catchments.generated import generate
from catchments.store import Store
from tests.orchestrator.local_cluster import copy_code, local_cluster
from tests.orchestrator.processes import flowkin_run, started

SIZES = {"g700": 700, "g7000": 7000}
YEAR = "2008-09-30:2009-09-29"
WHOLE = transfer(targets={"sample": 3}, periods={"training": "2000-10-01:2009-09-29"})
# The runs train briefly and at odd sizes, so that what they time is all that surrounds the training.
BRIEF_TRANSFER = WHOLE | {
    "members": 1,
    "experiments": ["NTL", "SS1", "FS1"],
    "grid": {"hidden_size": 50, "dropout": 0.3, "sequence_length": 100, "learning_rate": 1e-2},
    "pre_training": {"steps": 20},
    "fine_tuning": {"steps": 10, "learning_rates": 1e-3},
}
BRIEF_PUB = {
    "members": 1,
    "preset": "camels-us-ungauged",
    "experiments": "PUB",
    "models": "lstm",
    "pub": {"folds": 2},
    "grid": {"hidden_size": 27},
    "training": {"steps": 20, "batch": 10},
}
GENERATED = {
    "forcing": ["precipitation", "pet", "temperature"],
    "attributes": ["area", "p_mean", "sand_perc", "dpsbar"],
    "periods": dict.fromkeys(("training", "test"), "2001-10-01:2011-09-30"),
}


def written(name, study):
    Path(f"{name}.yaml").write_text(json.dumps(study))
    return f"{name}.yaml"


def generate_download(folder, count):
    """A plain folder with a CSV file for each gauge."""
    with tempfile.TemporaryDirectory() as scratch:
        generate(scratch, count)
        store = Store.open(scratch)
        (folder / "series").mkdir(parents=True, exist_ok=True)
        for gauge, values in zip(store.gauges, store.series(store.gauges, store.variables, store.period)):
            table = pa.table({"date": store.period.dates(), **dict(zip(store.variables, values.T))})
            csv.write_csv(table, folder / "series" / f"{gauge}.csv")
        store.attributes.to_csv(folder / "attributes.csv")


def of_store(store):
    """The costs of the commands whose work grows with the store."""
    large, costs = store == "g7000", {}
    unit = {"flow_unit": "mm/day"} if store in SIZES else {}
    costs["prepare"] = timed("prepare", f"{store}-download", store, fresh=[store], python=not large, **unit)
    gauge = Store.open(store).gauges[20]
    for by in ("spatial", "physical", "flow", "composite", "forest"):
        costs[f"rank --by {by}"] = timed("rank", store, gauge, by=by, top=10, repeats=2)
    whole = {"preset": "camels-us-ungauged"} if store == "us" else transfer() if store == "gb" else WHOLE
    costs["plan"] = timed("plan", written("whole", whole), store=store)

    studies = {} if store == "us" else {"transfer": BRIEF_TRANSFER}
    for name, study in (studies | {"pub": BRIEF_PUB | (GENERATED if store != "us" else {})}).items():
        out = f"{store}-{name}"
        costs[f"run, {name}"] = timed("run", written(name, study), store=store, out=out, fresh=[out], python=not large)
    costs["status"] = timed("status", out, repeats=2)
    costs["report"] = timed("report", out)
    costs["score"] = timed("score", f"{out}/predictions", python=not large)
    model = {"out": "model", "gauge": gauge, "flow_period": YEAR, "effort": "quick", "cache": "quick-bases"}
    costs["fit"] = timed("fit", store, **model, fresh=["model", "quick-bases"], python=not large)
    return costs


def of_model():
    given = pd.read_parquet("model/series.parquet").drop(columns="flow")
    for years in (4, 40, 290):
        dates = pd.date_range("1720-01-01", periods=365 * years)
        given.iloc[np.arange(len(dates)) % len(given)].assign(date=dates).to_csv(f"{years}-years.csv", index=False)
        timed("simulate", "model", series=f"{years}-years.csv", out="simulated.csv", repeats=2)
    timed("export", "model", "exported", fresh=["exported"])


def as_job():
    """On a cluster that is up already, whose one worker node has this machine's cores."""
    with tempfile.TemporaryDirectory() as scratch, local_cluster() as nodes:
        folder = Path(scratch)
        copy_code(folder / "clone")
        nodes.add(num_cpus=os.cpu_count())
        run = flowkin_run(Path(written("transfer", BRIEF_TRANSFER)).resolve(), Path("gb").resolve(), folder / "out")
        began = time.perf_counter()
        with started([*nodes.submit, *run], folder, nodes.outside, folder / "clone") as job:
            assert job.wait() == 0, job.output
        print(f"ray job submit of the transfer run on gb: {time.perf_counter() - began:.2f} s", flush=True)


def main(folder):
    print(hardware())
    os.chdir(folder)
    for name, count in SIZES.items():
        if not Path(f"{name}-download/attributes.csv").exists():
            generate_download(Path(f"{name}-download"), count)
    timed("--help", repeats=3, python=False)
    timed("init", "camels-gb-transfer", repeats=3)
    timed("demo", out="demo", fresh=["demo"], python=False)
    costs = {store: of_store(store) for store in ("us", *SIZES, "gb")}
    of_model()
    as_job()
    for name, small in costs["g700"].items():
        time_ratio, memory_ratio = np.divide(costs["g7000"][name], small)
        print(f"{name}, at ten times the gauges: {time_ratio:.1f}× the time, {memory_ratio:.1f}× the memory")


if __name__ == "__main__":
    main(sys.argv[1])
