"""The statistics that standardise a model's inputs and its flow."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from catchments.dataset import Dataset
from catchments.periods import Period


@dataclass(frozen=True)
class Standard:
    """Means and standard deviations of named variables."""

    names: tuple[str, ...]
    mean: tuple[float, ...]
    deviation: tuple[float, ...]

    @classmethod
    def of(cls, names: Sequence[str], mean: np.ndarray, deviation: np.ndarray) -> "Standard":
        # Rounded to float32, so that machines that sum in another order still agree on keys.
        mean = np.nan_to_num(mean)
        deviation = np.where(deviation > 1e-6 * np.maximum(np.abs(mean), 1e-6), deviation, 1)
        return cls(tuple(names), *(tuple(values.astype(np.float32).tolist()) for values in (mean, deviation)))


@dataclass(frozen=True)
class Scaler:
    """Names a model's inputs, in order, and standardises them. A constant variable is only centred."""

    forcing: Standard
    attributes: Standard
    flow: Standard


def _moments(values: np.ndarray) -> np.ndarray:
    """[gauges, values, variables] -> [gauges, 3, variables]: counts, sums and sums of squares, gaps left out."""
    moments = np.empty((len(values), 3, values.shape[2]))
    for row, own in zip(moments, values):
        known = ~np.isnan(own.T)
        filled = np.where(known, own.T, 0).astype(np.float64, order="C")
        row[:] = known.sum(1), filled.sum(1), np.square(filled).sum(1)
    return moments


def _pooled(names: Sequence[str], moments: np.ndarray, ddof: int = 0) -> Standard:
    count, total, squares = moments.sum(0)
    mean = total / np.maximum(count, 1)
    return Standard.of(names, mean, np.sqrt(np.maximum(squares - total * mean, 0) / np.maximum(count - ddof, 1)))


class Scalers:
    """Makes scalers for any gauges of one dataset, summing each period's series only once."""

    def __init__(self, dataset: Dataset) -> None:
        self._dataset = dataset
        self._forcing: dict[Period, np.ndarray] = {}
        self._inputs: dict[tuple[tuple[str, ...], Period], tuple[Standard, Standard]] = {}
        self._flow: dict[tuple[str, Period], np.ndarray] = {}

    def inputs(self, gauges: tuple[str, ...], period: Period) -> tuple[Standard, Standard]:
        """Of the forcing and of the attributes. As in NeuralHydrology, only the latter has Bessel's correction."""
        data = self._dataset
        if period not in self._forcing:
            self._forcing[period] = _moments(data.forcing[:, data.days(period)])
        if (gauges, period) not in self._inputs:
            rows = data.rows(gauges)
            self._inputs[gauges, period] = (
                _pooled(data.forcing_names, self._forcing[period][rows]),
                _pooled(data.attribute_names, _moments(data.attributes[None, rows]), ddof=1),
            )
        return self._inputs[gauges, period]

    def flow(self, gauges: Sequence[str], period: Period) -> Standard:
        data = self._dataset
        for gauge in gauges:
            if (gauge, period) not in self._flow:
                self._flow[gauge, period] = _moments(data.flow[data.rows([gauge]), data.days(period), None])[0]
        return _pooled(["flow"], np.array([self._flow[gauge, period] for gauge in gauges]))
