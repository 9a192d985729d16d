"""CAMELS-GB (Coxon et al. 2020, doi:10.5194/essd-12-2459-2020)."""

import re
from functools import partial
from pathlib import Path

import pandas as pd

from catchments.errors import InputError
from catchments.locations import Location
from catchments.readers.download import Download
from catchments.records import Record
from catchments.tables import read_table

LAYOUT = "CAMELS-GB (CAMELS_GB_*_attributes.csv and timeseries/CAMELS_GB_hydromet_timeseries_*.csv)"

# Table 1 of doi:10.3390/w17182762.
DEFAULT_ATTRIBUTES = (
    *("area", "elev_mean", "dpsbar"),
    *("sand_perc", "silt_perc", "clay_perc", "porosity_hypres", "conductivity_hypres", "soil_depth_pelletier"),
    *("frac_snow", "dwood_perc", "ewood_perc", "crop_perc", "urban_perc"),
    *("low_prec_freq", "low_prec_dur", "high_prec_freq", "high_prec_dur", "p_mean", "pet_mean", "p_seasonality"),
)

_ATTRIBUTES = re.compile(r"camels_gb_(\w+)_attributes\.csv", re.IGNORECASE)
_SERIES = re.compile(r"camels_gb_hydromet_timeseries_([^_]+)_.*\.csv", re.IGNORECASE)
_VARIABLES = {"precipitation": "precipitation", "pet": "pet", "temperature": "temperature", "discharge_spec": "flow"}
_FLOW_TABLES = ("hydrologic", "hydrometry")
# The zip unpacks to <id>/data/timeseries/, and people unpack it into a folder of their own.
_DEPTH = 5


def read(folder: Path) -> Download | None:
    files = [file for depth in range(_DEPTH) for file in sorted(folder.glob("*/" * depth + "*.[cC][sS][vV]"))]
    tables, series = _by_key(files, _ATTRIBUTES), _by_key(files, _SERIES)
    if not tables and not series:
        return None
    if not series:
        raise InputError(f"{folder} has CAMELS-GB's attributes but no CAMELS_GB_hydromet_timeseries_*.csv files.")
    if "topographic" not in tables:
        raise InputError(
            f"{folder} has no CAMELS_GB_topographic_attributes.csv, which holds positions and areas. "
            "Give the folder that holds both the attribute tables and timeseries/."
        )
    frames = {topic: read_table(Location.of(file), ["gauge_id"]).by_gauge() for topic, file in sorted(tables.items())}
    attributes = pd.concat(frames.values(), axis=1)
    if attributes.columns.has_duplicates:
        name = attributes.columns[attributes.columns.duplicated()][0]
        holders = " and ".join(tables[topic].name for topic, frame in frames.items() if name in frame)
        raise InputError(f'The attribute "{name}" is in both {holders}. Keep it in one.')
    flow_derived = {name for topic in _FLOW_TABLES if topic in frames for name in frames[topic]} - {"station_type"}
    records = {gauge: partial(_record, file) for gauge, file in series.items()}
    return Download("CAMELS-GB", attributes, DEFAULT_ATTRIBUTES, frozenset(flow_derived), dict(records))


def _by_key(files: list[Path], pattern: re.Pattern[str]) -> dict[str, Path]:
    """The files whose names match, by topic or gauge."""
    found: dict[str, Path] = {}
    for file in files:
        if match := pattern.fullmatch(file.name):
            first = found.setdefault(match[1].lower(), file)
            if first != file and first.read_bytes() != file.read_bytes():
                raise InputError(f"{first} and {file} both hold {match[1]}, and they differ. Remove one.")
    return found


def _record(file: Path) -> Record | None:
    table = read_table(Location.of(file), ["date", *_VARIABLES])
    # discharge_vol is the flow again, in m³/s, and must not be on offer as forcing.
    others = sorted(set(table.names) - {"date", "discharge_vol", "flow", *_VARIABLES})
    dates, values = table.daily([*_VARIABLES, *others])
    return Record.on_dates(dates, [*_VARIABLES.values(), *others], values) if len(dates) else None
