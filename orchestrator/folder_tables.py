"""Reading a table of a run's or a model's folder, which may not have been written yet."""

from collections.abc import Sequence

import pandas as pd
import pyarrow as pa

from catchments.errors import InputError
from catchments.locations import Location


def table(folder: Location, name: str, columns: Sequence[str] = ()) -> pd.DataFrame:
    """NAME.parquet; without it, no rows of `columns`."""
    file = folder / f"{name}.parquet"
    try:
        found = file.read_table().to_pandas() if file.exists() else pd.DataFrame()
    except pa.ArrowException as error:
        raise InputError(f"Cannot read {file}: {error}. The command that wrote it will write it again.") from None
    if len(found) and (lacking := [column for column in columns if column not in found]):
        raise InputError(f'{file} has no column "{lacking[0]}". The command that wrote it will write it again.')
    return found if len(found) else pd.DataFrame(columns=list(columns))
