"""Metrics of a file of observed and simulated flow."""

import os

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import fs

from catchments.errors import InputError, listing
from catchments.locations import Location
from catchments.metrics import scores
from catchments.records import without_sentinels
from catchments.tables import Table, column_name, distinct_days, read_table

GROUPS = ("target", "gauge_id", "experiment", "model", "seed", "period")
_FLOWS = ("observed", "simulated")
_REQUIRED = ("date", *_FLOWS)


def score(file: str | os.PathLike[str] | Location) -> pd.DataFrame:
    """A row for each series in a CSV file, a Parquet file or a folder of Parquet: its labels, days and metrics."""
    location = Location.of(file)
    kind = location.file_system.get_file_info(location.path).type
    if kind == fs.FileType.NotFound:
        raise InputError(f"{location} does not exist.")
    is_parquet = kind == fs.FileType.Directory or location.path.lower().endswith((".parquet", ".pq"))
    table = _parquet(location) if is_parquet else read_table(location, _REQUIRED)
    dates = table.dates("date")
    flows = np.column_stack([without_sentinels(name, table.numbers(name)) for name in _FLOWS])
    if not np.isfinite(flows).all(axis=1).any():
        raise InputError(f"{location} has no day with both an observed and a simulated flow.")

    labels = pd.DataFrame({name: _labels(table, name) for name in GROUPS if name in table.names})
    groups = (
        labels.groupby(list(labels), sort=False, dropna=False).ngroup() if labels.shape[1] else np.zeros(len(dates))
    )
    order = np.argsort(np.asarray(groups), kind="stable")
    series = np.split(order, np.flatnonzero(np.diff(np.asarray(groups)[order])) + 1)
    results = []
    for rows in series:
        days = rows[distinct_days(table.file, dates[rows], flows[rows], table.lines[rows])]
        observed, simulated = flows[days].T
        results.append({"days": int(np.isfinite(observed + simulated).sum()), **scores(observed, simulated)})
    if not labels.shape[1]:
        return pd.DataFrame(results)
    names = labels.iloc[[rows[0] for rows in series]].reset_index(drop=True)
    return names.join(pd.DataFrame(results)).sort_values(list(labels), ignore_index=True)


def _labels(table: Table, name: str) -> pd.Series:
    labels = table.text(name)
    return labels.astype(np.int64) if name == "seed" and labels.fillna("").str.fullmatch(r"\d{1,18}").all() else labels


def _parquet(location: Location) -> Table:
    """Labels become text and timestamps dates, so that the rest is as for a CSV file."""
    from pyarrow import dataset

    try:
        files = dataset.dataset(location.path, filesystem=location.file_system, format="parquet", partitioning="hive")
        spellings = {column_name(name): name for name in files.schema.names}
        if missing := [name for name in _REQUIRED if name not in spellings]:
            found = f"Its columns are {listing(spellings, 12)}" if spellings else "It holds no Parquet files"
            raise InputError(f"{location} has no column called {listing(missing)}. {found}.")
        names = [name for name in (*GROUPS, *_REQUIRED) if name in spellings]
        read = files.to_table(columns=[spellings[name] for name in names])
        columns = {}
        for name, column in zip(names, read.columns):
            if name in _FLOWS and pa.types.is_floating(column.type):
                columns[name] = column
            elif name == "date" and pa.types.is_temporal(column.type) and not column.null_count:
                columns[name] = pc.cast(column, pa.date32(), safe=False)
            else:
                columns[name] = pc.cast(column, pa.string()).fill_null("")
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"Cannot read {location} as Parquet: {error}") from None
    return Table(str(location), pa.table(columns), np.arange(1, len(read) + 1))
