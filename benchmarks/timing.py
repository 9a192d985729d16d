"""Timing a command of flowkin's, as a user's process and as a Python function."""

import os
import shutil
import subprocess
import sys
import time
from contextlib import redirect_stderr
from typing import NamedTuple

import flowkin

# A small process does the measuring, since a child's peak starts from its parent's.
MEASURE = """
import resource, subprocess, sys, time
started = time.perf_counter()
done = subprocess.run(sys.argv[1:], capture_output=True, text=True)
print(time.perf_counter() - started, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1000)
sys.exit(done.returncode and done.stderr)
"""


class Cost(NamedTuple):
    seconds: float
    megabytes: float  # at the peak of the command's own process

    def __str__(self):
        return f"{self.seconds:.2f} s, {self.megabytes:,.0f} MB"


def words(name, *arguments, **options):
    """The command line that matches `flowkin.name(*arguments, **options)`."""
    named = [part for option, value in options.items() for part in (f"--{option.replace('_', '-')}", value)]
    return [name, *map(str, [*arguments, *named])]


def as_process(*call, **options):
    """Start-up included."""
    command = [sys.executable, "-c", MEASURE, sys.executable, "-m", "flowkin", *words(*call, **options)]
    return Cost(*map(float, subprocess.check_output(command).split()))


def as_function(name, *arguments, **options):
    """Seconds in this process, which has imported what earlier calls needed."""
    started = time.perf_counter()
    with open(os.devnull, "w") as nowhere, redirect_stderr(nowhere):
        getattr(flowkin, name)(*arguments, **options)
    return time.perf_counter() - started


def timed(*call, fresh=(), repeats=1, python=True, **options):
    """Prints the least of `repeats`, and returns the process's cost. The folders in `fresh` go before each run."""

    def runs(way):
        for _ in range(repeats):
            for folder in fresh:
                shutil.rmtree(folder, ignore_errors=True)
            yield way(*call, **options)

    cost = min(runs(as_process))
    also = f"; in Python {min(runs(as_function)):.2f} s" if python else ""
    print(f"flowkin {' '.join(words(*call, **options))}: {cost}{also}", flush=True)
    return cost
