"""Telling the user how far a run is: a bar on a terminal, and plain lines in a log."""

import sys
import time
from types import TracebackType
from typing import Self

LOG_SECONDS = 15


def say(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


def duration(seconds: float) -> str:
    for limit, size, unit in ((90, 1, "s"), (5400, 60, "min"), (172_800, 3600, "h")):
        if seconds < limit:
            return f"{max(seconds / size, 1):.0f} {unit}"
    return f"{seconds / 86400:,.0f} days"


class Progress:
    def __init__(self, fits: int, done: int, work: float) -> None:
        from rich import progress
        from rich.console import Console

        self.fits, self.done, self.failed = fits, done, 0
        self._work, self._work_done = work, 0.0
        self._started = self._logged = time.monotonic()
        console = Console(stderr=True)
        columns = progress.SpinnerColumn(), progress.BarColumn(), progress.TextColumn("{task.description}")
        self._bar = progress.Progress(*columns, console=console, disable=not console.is_terminal, transient=True)
        self._task = self._bar.add_task(str(self), total=work or 1)

    @property
    def seconds_left(self) -> float | None:
        # The plan guessed which fits would win, so the work is not known exactly.
        left = max(self._work - self._work_done, 0.01 * self._work)
        return (time.monotonic() - self._started) * left / self._work_done if self._work_done else None

    def __str__(self) -> str:
        failed = f", {self.failed:,} failed" if self.failed else ""
        left = f", about {duration(self.seconds_left)} left" if self.seconds_left and self.done < self.fits else ""
        return f"{self.done:,} of {max(self.fits, self.done):,} fits{failed}{left}"

    def advance(self, work: float, failed: bool) -> None:
        self.done += 1
        self.failed += failed
        self._work_done += work

    def show(self) -> None:
        self._bar.update(self._task, completed=min(self._work_done, 0.99 * self._work), description=str(self))
        if self._bar.disable and time.monotonic() - self._logged > LOG_SECONDS:
            self._logged = time.monotonic()
            say(f"{time.strftime('%H:%M:%S')} {self}")

    def __enter__(self) -> Self:
        if not self._bar.disable:
            self._bar.start()
        return self

    def __exit__(self, kind: type | None, error: BaseException | None, trace: TracebackType | None) -> None:
        if not self._bar.disable:
            self._bar.stop()
