"""Daily series and attributes of many gauges, in memory."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress
from typing import TYPE_CHECKING

import numpy as np

from catchments.periods import Period

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, eq=False)
class Dataset:
    """What models learn from. Every gap is NaN."""

    gauges: tuple[str, ...]
    period: Period
    forcing_names: tuple[str, ...]
    attribute_names: tuple[str, ...]
    forcing: np.ndarray  # [gauges, days, forcing_names], float32
    flow: np.ndarray  # [gauges, days], float32, mm/day
    attributes: np.ndarray  # [gauges, attribute_names], float64
    digest: str  # changes whenever the data that this was read from does

    @cached_property
    def _rows(self) -> dict[str, int]:
        return {gauge: row for row, gauge in enumerate(self.gauges)}

    def rows(self, gauges: Iterable[str]) -> np.ndarray:
        return np.array([self._rows[gauge] for gauge in gauges], dtype=np.int64)

    def with_records(self, records: Mapping[str, tuple[str, np.ndarray]]) -> "Dataset":
        """With more rows, each a gauge with other flow [days]. The digest stays, so a name must decide its flow."""
        if not records:
            return self
        rows = self.rows([*self.gauges, *(gauge for gauge, _ in records.values())])
        return replace(
            self,
            gauges=(*self.gauges, *records),
            forcing=self.forcing[rows],
            flow=np.vstack([self.flow, *(flow for _, flow in records.values())]),
            attributes=self.attributes[rows],
        )

    def days(self, period: Period) -> slice:
        return period.within(self.period)

    @cached_property
    def unbroken(self) -> np.ndarray:
        """[gauges, days]: the number of days of complete forcing that end on each day; 0 on a gap."""
        count = np.arange(1, self.period.days + 1, dtype=np.int32)
        unbroken = np.tile(count, (len(self.gauges), 1))
        for own, forcing in zip(unbroken, self.forcing):  # one by one, which needs no copy of the whole
            if (gaps := np.isnan(forcing)).any():
                own -= np.maximum.accumulate(np.where(gaps.any(axis=1), count, 0))
        return unbroken

    def usable_flow(self, gauges: Iterable[str], period: Period, warm_up: int) -> np.ndarray:
        """[gauges, days of period]: flow on the days that follow `warm_up` days of complete forcing."""
        rows, days = self.rows(gauges), self.days(period)
        flow = self.flow[rows, days]
        flow[self.unbroken[rows, days] <= warm_up] = np.nan
        return flow

    def usable_table(self, gauges: Sequence[str], period: Period, warm_up: int) -> "pd.DataFrame":
        """`usable_flow` as a table [days, gauges]."""
        import pandas as pd

        return pd.DataFrame(self.usable_flow(gauges, period, warm_up).T, columns=list(gauges), copy=False)

    def varying(self, period: Period, warm_up: int) -> set[str]:
        """The gauges whose usable flow is not all one value, as training and NSE need."""
        flow = self.usable_flow(self.gauges, period, warm_up)
        varies = np.fmax.reduce(flow, axis=1, initial=-np.inf) > np.fmin.reduce(flow, axis=1, initial=np.inf)
        return set(compress(self.gauges, varies))
