"""One gauge's daily series, and which values in them are gaps."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from catchments.periods import Period

_NEVER_NEGATIVE = ("flow", "observed", "precipitation")
_NEVER_999 = ("precipitation", "pet", "temperature", "tmin", "tmax")


def without_sentinels(variable: str, values: np.ndarray) -> np.ndarray:
    """NaN in place of the codes that agencies write for a gap. Slightly negative PET is dew, and stays."""
    too_low = values < 0 if variable in _NEVER_NEGATIVE else values <= -99
    too_high = values >= 999 if variable in _NEVER_999 else (values == 9999) | (values == 99999)
    return np.where(too_low | too_high, np.nan, values)


@dataclass(frozen=True, eq=False)
class Record:
    """Every day of `period`, with NaN for gaps."""

    period: Period
    series: dict[str, np.ndarray]  # variable -> [days], float32
    attributes: dict[str, float] = field(default_factory=dict)  # computed from the series, for tables that lack them
    notes: tuple[str, ...] = ()

    @classmethod
    def on_dates(cls, dates: np.ndarray, variables: Sequence[str], values: np.ndarray) -> "Record":
        """From values [dates, variables] on rising dates. Days that are skipped become gaps."""
        period = Period(dates[0].item(), dates[-1].item())
        days = (dates - dates[0]).astype(np.int64)
        series = {variable: np.full(period.days, np.nan, dtype=np.float32) for variable in variables}
        for variable, column in zip(variables, values.T):
            series[variable][days] = without_sentinels(variable, column)
        return cls(period, series)

    def over(self, period: Period, variable: str) -> np.ndarray:
        """A variable on the days of another period; NaN outside this one."""
        values = np.full(period.days, np.nan, dtype=np.float32)
        values[self.period.within(period)] = self.series[variable][period.within(self.period)]
        return values
