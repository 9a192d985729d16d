"""Tables of text as people and spreadsheets save them: the one place that turns cells into numbers and dates."""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import date
from itertools import islice

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

from catchments.dates import calendar_days
from catchments.errors import InputError, listing
from catchments.locations import Location

_SEPARATORS = ",;\t| "
_LINES_ABOVE_HEADER = 100
_GAPS = pa.array(["", "nan", "na", "n/a", "#n/a", "<na>", "null", "none", "missing", "-", "--", "–", "—"])
_NUMBER = r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?"
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_SPREADSHEET_EPOCH = np.datetime64("1899-12-30")


def column_name(spelling: str) -> str:
    """`Gauge ID` and `gauge_id` are one column."""
    return re.sub(r"[\s-]+", "_", spelling.strip().lower())


@dataclass(frozen=True, eq=False)
class Table:
    """Cells as text, unless the file gave them a type, with the line of the file that each row came from."""

    file: str
    cells: pa.Table
    lines: np.ndarray

    @property
    def names(self) -> list[str]:
        return list(self.cells.column_names)

    def text(self, name: str) -> pd.Series:
        """A column's trimmed text; gaps are missing values."""
        cells = pc.utf8_trim_whitespace(self.cells[name])
        return pc.if_else(pc.is_in(pc.utf8_lower(cells), _GAPS), None, cells).to_pandas()

    def numbers(self, name: str) -> np.ndarray:
        """A column as float64; gaps are NaN."""
        cells = self.cells[name]
        if pa.types.is_string(cells.type) and pc.any(empty := pc.equal(cells, "")).as_py():
            cells = pc.if_else(empty, None, cells)
        try:
            values = pc.cast(cells, pa.float64()).to_numpy()
        except pa.ArrowInvalid:
            values = self._spelled_numbers(name)
        return np.where(np.isfinite(values), values, np.nan)

    def dates(self, name: str) -> np.ndarray:
        """A column as datetime64[D]. Times of day are dropped."""
        with suppress(pa.ArrowInvalid):
            return pc.cast(self.cells[name], pa.date32()).to_numpy()
        return self._spelled_dates(name)

    def gauges(self) -> pd.Series:
        gauges = self.text("gauge_id")
        self.refuse("gauge_id", gauges.isna(), "is not a gauge id")
        return gauges

    def by_gauge(self, labels: Sequence[str] = ()) -> pd.DataFrame:
        """One row for each gauge_id. A column is numbers if most of its cells are, unless it is one of `labels`."""
        gauges = self.gauges()
        columns: dict[str, pd.Series | np.ndarray] = {"gauge_id": gauges}
        for name in self.names:
            if name != "gauge_id":
                text = self.text(name)
                numeric = text.dropna().str.fullmatch(r"[-+−]?[\d.,\s']+([eE][-+]?\d+)?")
                if name in labels or 2 * numeric.sum() < len(numeric):
                    columns[name] = text
                else:
                    values = self.numbers(name)
                    # Only these: -99 is a real longitude.
                    columns[name] = np.where(np.isin(values, (-999, -9999)), np.nan, values)
        rows = pd.DataFrame(columns).drop_duplicates()
        self.refuse(
            "gauge_id",
            rows["gauge_id"].duplicated().reindex(gauges.index, fill_value=False),
            "is listed twice with different values. Keep one row for each gauge",
        )
        return rows.set_index("gauge_id")

    def daily(self, names: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
        """Rising dates, each once, and the named columns on them: [days], [days, names]."""
        dates, values = self.dates("date"), np.column_stack([self.numbers(name) for name in names])
        rows = distinct_days(self.file, dates, values, self.lines)
        return dates[rows], values[rows]

    def refuse(self, name: str, wrong: pd.Series | np.ndarray, why: str) -> None:
        if wrong.any():
            row = int(np.argmax(wrong))
            cell = self.cells[name][row].as_py()
            raise InputError(f'{self.file}, line {self.lines[row]}: "{cell}" in column {name} {why}.')

    def _spelled_numbers(self, name: str) -> np.ndarray:
        text = self.text(name).fillna("").str.replace("−", "-")
        text = text.str.replace("(\\d)[ '\u00a0\u202f](\\d{3})", r"\1\2", regex=True)
        commas, points = text.str.contains(",", regex=False), text.str.contains(".", regex=False)
        if commas.any():
            grouped = text.str.fullmatch(r"[-+]?[1-9]\d{0,2}(,\d{3})+(\.\d*)?")
            if (commas & ~grouped).any():
                grouped = text.str.fullmatch(r"[-+]?[1-9]\d{0,2}(\.\d{3})+(,\d*)?")
                if (points & ~grouped).any():
                    self.refuse(name, commas, "has a comma where other cells have a decimal point. Use one of the two")
                text = text.str.replace(".", "", regex=False).str.replace(",", ".")
            elif points.any():
                text = text.str.replace(",", "")
            else:
                self.refuse(name, commas, "may have a decimal comma or a thousands comma. Use a decimal point")
        self.refuse(name, (text != "") & ~text.str.fullmatch(_NUMBER), "is not a number. Leave a gap empty")
        return text.replace("", "nan").to_numpy(dtype=np.float64)

    def _spelled_dates(self, name: str) -> np.ndarray:
        advice = "Write dates as 2008-09-30"
        text = self.text(name).fillna("").str.lower()
        text = text.str.replace(r"[t\s,]+\d{1,2}:\d{2}.*$", "", regex=True)
        if text.str.fullmatch(r"\d{5}(\.0*)?").all():
            return _SPREADSHEET_EPOCH + text.to_numpy(dtype=np.float64).astype(np.int64)
        text = text.str.replace(r"^(\d{4})(\d\d)(\d\d)$", r"\1-\2-\3", regex=True)
        text = text.str.replace(r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*\W+", "", regex=True)
        text = text.str.replace(r"(\d)(st|nd|rd|th)\b", r"\1", regex=True)
        parts = text.str.extract(r"^(\d+|[a-z]+)\W*?(\b\d+|[a-z]+)\W*?(\b\d+|(?<=[a-z])\d+)\.?$").fillna("")
        first, second, third = (parts[column] for column in parts)
        year_first = first.str.fullmatch(r"\d{4}")
        if year_first.any():
            readings = [_calendar(first.where(year_first, ""), second, third)]
        else:
            readings = [_calendar(third, second, first), _calendar(third, first, second)]
        whole = [dates for dates in readings if not np.isnat(dates).any()]
        if not whole:
            best = min(readings, key=lambda dates: np.isnat(dates).sum())
            self.refuse(name, np.isnat(best), f"is not a date, or is not written like the others. {advice}")
        self.refuse(name, whole[0] != whole[-1], f"is ambiguous: the day or the month may come first. {advice}")
        return whole[0]


def _calendar(year: pd.Series, month: pd.Series, day: pd.Series) -> np.ndarray:
    """Dates from the text of their parts; NaT where there is no such day."""
    years, months, days = (pd.to_numeric(part, errors="coerce").astype(float) for part in (year, month, day))
    months = months.fillna(month.str[:3].map({name: number for number, name in enumerate(_MONTHS, 1)}).astype(float))
    # A record lies in the past, which settles the century of a two-digit year.
    years = years.mask(year.str.len() == 2, years + np.where(years + 2000 > date.today().year, 1900, 2000))
    return calendar_days(years.to_numpy(), months.to_numpy(), days.to_numpy())


def distinct_days(file: str, dates: np.ndarray, values: np.ndarray, lines: np.ndarray) -> np.ndarray:
    """The rows that give each date once, in order. A date repeated with other values [rows, columns] is an error."""
    order = np.argsort(dates, kind="stable")
    repeats = np.flatnonzero(dates[order][1:] == dates[order][:-1])
    one, other = order[repeats], order[repeats + 1]
    agree = ((values[one] == values[other]) | (np.isnan(values[one]) & np.isnan(values[other]))).all(axis=1)
    if not agree.all():
        a, b = one[~agree][0], other[~agree][0]
        where = f"{file}, lines {lines[a]} and {lines[b]}"
        raise InputError(f"{where}: the date {dates[a]} appears twice with different values. Keep one row a day.")
    return np.delete(order, repeats + 1)


def read_table(file: Location, required: Sequence[str]) -> Table:
    """Read a delimited file whose header is the first line that has the `required` columns."""
    try:
        text = io.TextIOWrapper(io.BytesIO(file.read()), encoding="utf-8-sig").read()
    except UnicodeDecodeError:
        raise InputError(f'{file} is not UTF-8 text. Save it as "CSV UTF-8".') from None
    except OSError as error:
        raise InputError(f"Cannot read {file}: {error}") from None
    lines = text.split("\n", _LINES_ABOVE_HEADER)
    above, separator, names = _header(str(file), lines[:_LINES_ABOVE_HEADER], required)
    body = "\n".join(lines[above + 1 :])
    columns = _split_clean(body, separator, len(names)) or _split_ragged(str(file), body, separator, names, above + 2)

    named: dict[str, pa.ChunkedArray] = {}
    for name, column in zip(names, columns):
        if name in named and not column.equals(named[name]):
            raise InputError(f'{file} has two columns called "{name}". Remove or rename one.')
        if name:
            named[name] = column
    cells = pa.table(named)
    numbers = above + 2 + np.arange(len(cells))
    keep = ~pc.starts_with(columns[0], "#").to_numpy()
    blank = np.ones(len(cells), dtype=bool)
    for column in named.values():
        if blank.any():
            blank &= pc.equal(pc.utf8_trim_whitespace(column), "").to_numpy()
    keep &= ~blank
    return Table(str(file), cells if keep.all() else cells.filter(keep), numbers[keep])


def _cells(text: str, separator: str) -> Iterator[list[str]]:
    return csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)


def _header(file: str, lines: list[str], required: Sequence[str]) -> tuple[int, str, list[str]]:
    """The number of lines above the header, its separator and its column names."""
    nearest: list[str] = []
    for above, line in enumerate(lines):
        for separator in _SEPARATORS:
            names = [column_name(cell) for cell in next(_cells(line[:50_000].strip(" "), separator), [])]
            # A title such as "Attributes by gauge_id" is not a header of one-word names.
            if set(required) <= set(names) and (separator != " " or len(required) > 1):
                return above, separator, names
            if len(set(required) & set(names)) > len(set(required) & set(nearest)):
                nearest = names
    if not any(line.strip() for line in lines):
        raise InputError(f"{file} is empty.")
    missing = listing(name for name in required if name not in nearest)
    found = f" Its columns are {listing(filter(None, nearest), 12)}." if nearest else ""
    raise InputError(f"{file} has no column called {missing}.{found} Its header needs {listing(required)}.")


def _split_clean(body: str, separator: str, width: int) -> list[pa.ChunkedArray] | None:
    """Arrow's reader is many times faster than Python's, but needs every row to be as wide as the header."""
    if separator == " " or f'{separator} "' in body:
        return None
    names = [str(number) for number in range(width)]
    try:
        table = arrow_csv.read_csv(
            pa.BufferReader(body.encode()),
            arrow_csv.ReadOptions(column_names=names, use_threads=False, block_size=1 << 24),
            # Empty lines stay for now, so that rows can be traced to lines.
            arrow_csv.ParseOptions(delimiter=separator, ignore_empty_lines=False),
            arrow_csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string()), check_utf8=False),
        )
    except pa.ArrowInvalid:
        return None
    return list(table.columns)


def _split_ragged(file: str, body: str, separator: str, names: list[str], first_line: int) -> list[pa.ChunkedArray]:
    rows = []
    try:
        for line, row in enumerate(_cells(body, separator), first_line):
            if any(cell.strip() for cell in islice(row, len(names), None)) and not row[0].startswith("#"):
                raise InputError(
                    f"{file}, line {line}: {len(row)} cells under a header of {len(names)}. "
                    f"A number or a name may hold the separator {separator!r}; put it in quotes."
                )
            rows.append(row + [""] * (len(names) - len(row)))
    except csv.Error as error:
        raise InputError(f"{file}, line {first_line + len(rows)}: {error}. Is a quote left open?") from None
    return [pa.chunked_array([[row[column] for row in rows]], pa.string()) for column in range(len(names))]
