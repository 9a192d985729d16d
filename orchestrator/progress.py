"""Telling the user how far a run is: a bar on a terminal, and plain lines in a log."""

import sys
import time
from collections.abc import Callable
from types import TracebackType
from typing import Self

LOG_SECONDS = 15
# The first fits to end are the smallest, and mostly overhead. The pace counts once it rests on either of these.
TELLING_SHARE, TELLING_SECONDS = 0.03, 300
RESUMES = "Finished fits are kept, and the same command resumes."


def say(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


def duration(seconds: float) -> str:
    for limit, size, unit in ((90, 1, "s"), (5400, 60, "min"), (172_800, 3600, "h")):
        if seconds < limit:
            return f"{max(seconds / size, 1):.0f} {unit}"
    return f"{seconds / 86400:,.0f} days"


class Progress:
    def __init__(self, fits: int, done: int, work: float, clock: Callable[[], float] = time.monotonic) -> None:
        from rich import progress
        from rich.console import Console

        self.fits, self.done, self.failed = fits, done, 0
        self._work, self._work_done = work, 0.0
        self._clock = clock
        self._began = self._advanced = self._logged = clock()
        console = Console(stderr=True)
        columns = progress.SpinnerColumn(), progress.BarColumn(), progress.TextColumn("{task.description}")
        self._bar = progress.Progress(*columns, console=console, disable=not console.is_terminal, transient=True)
        self._task = self._bar.add_task(str(self), total=work or 1)

    @property
    def seconds_left(self) -> float | None:
        spent = self._advanced - self._began
        if not self._work_done or (self._work_done < TELLING_SHARE * self._work and spent < TELLING_SECONDS):
            return None
        # The plan guessed which fits would win, so the work is not known exactly.
        left = spent * max(self._work - self._work_done, 0.01 * self._work) / self._work_done
        return max(left - (self._clock() - self._advanced), left / 4)

    def __str__(self) -> str:
        failed = f", {self.failed:,} failed" if self.failed else ""
        left = f", about {duration(self.seconds_left)} left" if self.seconds_left and self.done < self.fits else ""
        return f"{self.done:,} of {max(self.fits, self.done):,} fits{failed}{left}"

    def advance(self, work: float, failed: bool, seconds: float = 0) -> None:
        """One fit has ended, after training for `seconds`."""
        self._advanced = self._clock()
        if not self._work_done and seconds:  # starting Ray and waiting for nodes say nothing about the pace
            self._began = max(self._began, self._advanced - seconds)
        self.done += 1
        self.failed += failed
        self._work_done += work

    def show(self) -> None:
        self._bar.update(self._task, completed=min(self._work_done, 0.99 * self._work), description=str(self))
        if self._bar.disable and self._clock() - self._logged > LOG_SECONDS:
            self._logged = self._clock()
            say(f"{time.strftime('%H:%M:%S')} {self}")

    def __enter__(self) -> Self:
        if not self._bar.disable:
            self._bar.start()
        return self

    def __exit__(self, kind: type | None, error: BaseException | None, trace: TracebackType | None) -> None:
        if not self._bar.disable:
            self._bar.stop()
