"""Whether a gauge's flow fits its precipitation. A wrong unit or area shows here, before anything trains on it."""

import numpy as np
import pandas as pd

from catchments.errors import InputError

_FEWEST_DAYS = 30
_MOST = 2.0  # passed in 0.16% of gauge-years in the GB sample, and in none of the US sample's
# Shares of the runoff that Budyko's curve expects. Rivers in dry climates may all but stop for a year.
_LEAST_HUMID, _LEAST_DRY, _REMARKABLE = 0.15, 0.002, 0.3
_HUMID = 1.2  # PET / precipitation
_SEASON = 4  # how much further part of a year may stray, with snowmelt or a dry summer


class ImplausibleRunoff(InputError):
    """The flow cannot have come from the precipitation."""


def check_runoff(series: pd.DataFrame, unit: str, stated: bool, area: float | None) -> list[str]:
    """Stop an implausible runoff ratio, and return notes on an unusual one. `stated`: the file gave `unit`."""
    gauged = series[["precipitation", "flow"]].dropna()
    if len(gauged) < _FEWEST_DAYS:
        return [f"Only {len(gauged)} days have both flow and precipitation, too few to check the flow's unit."]
    whole_year = len(gauged) >= 300
    precipitation = max((gauged if whole_year else series)["precipitation"].mean(), 1e-6)
    ratio, aridity = gauged["flow"].mean() / precipitation, max(series["pet"].mean() / precipitation, 1e-6)
    expected = 1 - np.sqrt(aridity * np.tanh(1 / aridity) * (1 - np.exp(-aridity)))
    # Chalk streams and diverted rivers do lose most of their water. A depth that the file states is believed further.
    lenient = aridity > _HUMID or (stated and unit == "mm/day")
    leeway = 1 if whole_year else _SEASON
    found = f"The runoff ratio, flow over precipitation, is {ratio:.2g}, where this climate suggests {expected:.2g}"
    low = ratio < expected * (_LEAST_DRY if lenient else _LEAST_HUMID) / leeway
    if low or ratio > _MOST * leeway:
        read_as = unit if unit == "mm/day" else f"{unit} from {area:g} km²"
        insist = ' If the river does lose this much, give the flow in a column headed "flow (mm/day)".'
        raise ImplausibleRunoff(
            f"{found}. That is implausible. Flow was read as {read_as}, and precipitation as mm/day: "
            f"check --flow-unit and --area.{insist if low and not lenient else ''}"
        )
    if whole_year and not expected * _REMARKABLE <= ratio <= 1.1:
        return [f"{found}. Check the flow's unit and the area; groundwater, transfers or glaciers can also cause this."]
    return []
