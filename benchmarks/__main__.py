"""Every benchmark that this machine's device can run: python -m benchmarks [NAME ...] [--folder DIR]

The real data come from the folder `shared` beside the checkout, or from FLOWKIN_SHARED.
`python -m benchmarks gpu-check` needs none.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pandas as pd

import flowkin
from benchmarks.setting import DEVICE, SHARED

# Name -> its arguments, and the only device that it is for.
BENCHMARKS = {
    "kernel": ("kernel", "gpu"),
    "training": ("training {gb}", None),
    "cpu-rate": ("cpu_rate {gb}", "cpu"),
    "revision": ("revision {folder}/gb-download", "cpu"),
    "hbv": ("hbv", None),
    "commands": ("commands {folder}", "cpu"),
    "scheduling": ("scheduling {gb}", "cpu"),
    "report": ("report", "cpu"),
    "one-target": ("study {gb} one-target", None),
    "three-targets": ("study {gb} three-targets", "gpu"),
    "tutorial": ("study {gb} tutorial", "cpu"),
    "accuracy": ("accuracy {gb}" + " defaults seeds fast" * (DEVICE == "cpu"), None),
    "halving": ("halving {gb}", None),
    "ungauged": ("ungauged {us} {scratch} {folder}/531.txt", None),
    "record-gb": ("record {gb} --cache {folder}/bases", None),
    "sites": ("sites {gb} --cache {folder}/bases", "cpu"),
    "record-us": ("record {us} --cache {folder}/bases --cases year none", None),
    "extension": ("extension {gb} --cache {folder}/bases --figure {folder}/record-extension.png", None),
    "gaps": ("extension {gb} --cache {folder}/bases --gaps --every 2", None),
    "first-fit": ("first_fit {gb}", None),
    "doubtful": ("doubtful {gb} --cache {folder}/bases", None),
    "physics-gb": ("physics {gb} --cache {folder}/bases --every 3", None),
    "physics-us": ("physics {us} --cache {folder}/bases --every 2", None),
}


def main():
    if sys.argv[1:2] == ["gpu-check"]:
        sys.exit(subprocess.run([sys.executable, "-m", "benchmarks.gpu_check", *sys.argv[2:]]).returncode)
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help=f"of {', '.join(BENCHMARKS)}; by default all")
    parser.add_argument("--folder", type=Path, default="build/benchmarks", help="for the stores, which are kept")
    given = parser.parse_args()
    if unknown := set(given.names) - set(BENCHMARKS):
        parser.error(f"there is no benchmark {', '.join(unknown)}")
    if not SHARED.is_dir():
        sys.exit(f"The real data are not at {SHARED}.")
    places = {"folder": given.folder, "gb": given.folder / "gb", "us": given.folder / "us"}
    for name in ("gb", "us"):
        if not places[name].exists():
            download = given.folder / f"{name}-download"
            subprocess.run([sys.executable, SHARED / "tools/expand_sample.py", name, download], check=True)
            flowkin.prepare(download, places[name])
    basins = pd.read_csv(SHARED / "data/us/basins.csv", dtype=str)
    (given.folder / "531.txt").write_text("\n".join(basins["gauge_id"][basins["in_531"] == "1"]))
    failed = []
    for name in given.names or [name for name, (_, device) in BENCHMARKS.items() if device in (None, DEVICE)]:
        print(f"\n== {name}, at {time.strftime('%H:%M')}", flush=True)
        with tempfile.TemporaryDirectory() as scratch:  # a run that resumed would seem fast
            module, *arguments = (word.format(**places, scratch=scratch) for word in BENCHMARKS[name][0].split())
            if subprocess.run([sys.executable, "-m", f"benchmarks.{module}", *arguments]).returncode:
                failed.append(name)
    if failed:
        sys.exit(f"These failed: {', '.join(failed)}.")


if __name__ == "__main__":
    main()
