"""A run's folder: `run.json`, which says what runs there and how far it is, and the lock against a second run."""

import os
import platform
import threading
import time
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from importlib import metadata
from typing import Any

from catchments.errors import InputError, listing
from catchments.formats import RUN
from catchments.locations import Location
from orchestrator.progress import duration

LOCK = ".lock"
HEARTBEAT = 3  # seconds between writes of run.json
SILENCE = 15  # seconds without one after which a run counts as stopped
LIBRARIES = (
    "flowkin",
    "torch",
    "triton",
    "numba",
    "ray",
    "numpy",
    "pandas",
    "pyarrow",
    "optuna",
    "scikit-learn",
    "dtaidistance",
)


@dataclass(frozen=True)
class Status:
    record: dict[str, Any]  # the content of run.json

    @property
    def state(self) -> str:
        """running, finished, failed (some experiment has no result) or stopped."""
        silent = self.record["state"] == "running" and time.time() - self.record["updated"] > SILENCE
        return "stopped" if silent else str(self.record["state"])

    def __str__(self) -> str:
        record, left = self.record, self.record["seconds_left"]
        lines = [
            f"{record['study']['preset']} on {record['data']['name']}: {self.state}",
            f"Fits: {record['done']:,} of {record['fits']:,} done, {record['failed']:,} failed",
            f"Experiments: {record['answered']:,} of {record['cases']:,} have a result",
        ]
        if self.state == "running" and record.get("share"):
            lines.append(f"Work: {record['share']:.0%} of what was left when this run started")
        if self.state == "running" and left:
            lines.append(f"About {duration(left)} left")
        if self.state == "stopped":
            lines.append("The same `flowkin run` command resumes it.")
        return "\n".join(lines)


def status(out: Location) -> Status:
    if (record := RUN.read(out)) is None:
        raise InputError(f"{out} has no readable {RUN.file}. Give the --out folder of `flowkin run`, which writes it.")
    return Status(record)


def versions() -> dict[str, str]:
    found = {"python": platform.python_version(), "platform": platform.platform()}
    for name in LIBRARIES:
        with suppress(metadata.PackageNotFoundError):
            found[name] = metadata.version(name)
    return found


def refuse_foreign_files(out: Location) -> None:
    if out.is_local and os.path.isfile(out.path):
        raise InputError(f"{out} is a file, and a run writes a folder. Choose another --out.")
    names = set(out.names())
    ours = [
        name for name in sorted(names) if name.endswith(".parquet") or name in (RUN.file, "predictions", "report.html")
    ]
    if ours and LOCK not in names and RUN.read(out) is None and not (out / "cache" / "outcomes").exists():
        raise InputError(f"{out} is not a run's folder, and a run might overwrite its {listing(ours)}. Choose another.")


def _wait_for_silence(out: Location, busy: InputError) -> None:
    """A bucket has no locks, so another run shows itself by its heartbeat."""
    first = RUN.read(out)
    while first and Status(first).state == "running":
        time.sleep(1)
        if RUN.read(out) != first:
            raise busy


@contextmanager
def claim(out: Location, record: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """Holds the folder, and keeps run.json in step with the record that it yields."""
    from filelock import FileLock, Timeout

    busy = InputError(f"Another run is writing to {out}. Wait for it, or choose another --out.")
    record = {"id": uuid.uuid4().hex, "state": "running", **record}
    ended = threading.Event()

    def write() -> None:
        RUN.write(out, {**record, "updated": time.time()})

    def beat() -> None:
        while not ended.wait(HEARTBEAT):
            with suppress(OSError):  # the run's own writes will report it
                write()

    with ExitStack() as stack:
        if out.is_local:
            try:
                stack.enter_context(FileLock((out / LOCK).path, blocking=False))
            except Timeout:
                raise busy from None
            RUN.read(out)  # refuses a newer format
            write()
        else:
            _wait_for_silence(out, busy)
            write()
            time.sleep(1)  # of two runs that start together, the later write wins
            if (RUN.read(out) or record)["id"] != record["id"]:
                raise busy
        heart = threading.Thread(target=beat, daemon=True)
        heart.start()
        try:
            yield record
        finally:
            ended.set()
            heart.join()
            record["state"] = "stopped" if record["state"] == "running" else record["state"]
            with suppress(OSError):
                write()
