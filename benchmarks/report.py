"""Time and size of the report of a large study, on generated results: python -m benchmarks.report [DIR]"""

import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.generated_results import PAPER, transfer_run
from orchestrator.transfer.names import Name

TARGETS = 100


def main() -> None:
    penalty = {1: 0, 2: 0.03, 3: 0.05, 4: 0.06, 5: 0.01, 6: 0.02, 7: 0.025}  # by subset
    effects = {name: 0.02 * (name[0] != "P") - penalty[Name.parse(name).subset or 1] for name in PAPER}
    effects |= {"NTL": -0.12, "ASTL": 0}
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(sys.argv[1] if len(sys.argv) > 1 else scratch)
        transfer_run(folder, [f"T{number:03}" for number in range(TARGETS)], PAPER, effects)
        began = time.perf_counter()
        subprocess.run([sys.executable, "-m", "flowkin", "report", folder], check=True, stdout=subprocess.DEVNULL)
        seconds, used = time.perf_counter() - began, resource.getrusage(resource.RUSAGE_CHILDREN)
        print(
            f"{TARGETS} targets × {len(PAPER)} experiments of generated results: {seconds:.1f} s "
            f"({used.ru_utime + used.ru_stime:.1f} s of CPU), {(folder / 'report.html').stat().st_size / 1e6:.1f} MB"
        )


if __name__ == "__main__":
    main()
