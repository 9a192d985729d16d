"""Spans of whole days."""

from dataclasses import dataclass
from datetime import date, timedelta

import numpy as np

from catchments.errors import InputError

YEAR = 365  # days


@dataclass(frozen=True, order=True)
class Period:
    """The days from `start` to `end`, both included."""

    start: date
    end: date

    def __post_init__(self) -> None:
        if self.end < self.start:
            raise InputError(f"The period {self} ends before it starts.")

    @classmethod
    def parse(cls, text: str) -> "Period":
        try:
            start, end = (date.fromisoformat(part.strip()) for part in text.split(":"))
        except ValueError:
            raise InputError(f'"{text}" is not a period. Write it as 2008-09-30:2009-09-29.') from None
        return cls(start, end)

    def __str__(self) -> str:
        return f"{self.start}:{self.end}"

    @property
    def days(self) -> int:
        return (self.end - self.start).days + 1

    def dates(self) -> np.ndarray:
        return np.datetime64(self.start, "D") + np.arange(self.days)

    def covers(self, other: "Period") -> bool:
        return self.start <= other.start and other.end <= self.end

    def overlaps(self, other: "Period") -> bool:
        return self.start <= other.end and other.start <= self.end

    def spanning(self, *others: "Period | None") -> "Period":
        """The shortest period that covers this one and all the others."""
        every = [self, *filter(None, others)]
        return Period(min(p.start for p in every), max(p.end for p in every))

    def with_warm_up(self, days: int) -> "Period":
        return Period(self.start - timedelta(days), self.end)

    def within(self, whole: "Period") -> slice:
        """Where this period lies along a daily axis that spans `whole`, cut to that axis."""
        first = (self.start - whole.start).days
        return slice(min(max(first, 0), whole.days), min(max(first + self.days, 0), whole.days))
