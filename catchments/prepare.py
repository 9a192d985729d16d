"""From a dataset as it was downloaded to a store."""

import os
from collections import defaultdict, deque
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from catchments.centroids import read_centroids
from catchments.errors import InputError, listing
from catchments.locations import Location
from catchments.readers import recognise
from catchments.readers.download import Download
from catchments.records import Record
from catchments.store import Store
from catchments.store_writer import StoreWriter

_THREADS = min(os.cpu_count() or 1, 8)


@dataclass(frozen=True, eq=False)
class Prepared:
    """A new store, and what a user should know about it."""

    store: Store
    left_out: dict[str, str]  # gauge -> why
    notes: tuple[str, ...]

    def __str__(self) -> str:
        store = self.store
        lines = [
            f"{store.name}: {len(store.gauges)} gauges from {store.period.start} to {store.period.end}, "
            f"stored in {store.location}",
            f"Variables: {', '.join(store.variables)}",
            f"Attributes: {store.attributes.shape[1]}, of which {len(store.flow_derived)} are derived from flow "
            "and cannot be inputs",
            *self.notes,
        ]
        by_reason = defaultdict(list)
        for gauge, reason in self.left_out.items():
            by_reason[reason].append(gauge)
        lines += [f"Left out, {reason} ({len(gauges)}): {listing(gauges)}" for reason, gauges in by_reason.items()]
        return "\n".join(lines)


def prepare(
    source: str | os.PathLike[str],
    store: str | os.PathLike[str] | Location,
    centroids: str | os.PathLike[str] | None = None,
    forcing: str | None = None,
) -> Prepared:
    """Recognise the dataset in the folder `source`, and write it as a store. An earlier store there is replaced.

    `forcing` chooses among CAMELS-US's products: daymet (the default), maurer or nldas.
    """
    download, location = recognise(Path(source).expanduser(), forcing), Location.of(store)
    attributes = download.attributes
    listed = set(attributes.index)
    left_out = dict.fromkeys(sorted(listed - download.records.keys()), "no series file")
    left_out |= dict.fromkeys(sorted(download.records.keys() - listed), "not in the attribute tables")
    gauges = sorted(listed & download.records.keys())
    if centroids is not None:
        points = read_centroids(Location.of(centroids))
        if lacking := [gauge for gauge in gauges if gauge not in points.index]:
            raise InputError(
                f"{centroids} has no centroid for {listing(lacking)}. Add them: a ranking that mixed centroids "
                "with gauge positions would compare unlike distances."
            )
        attributes = attributes.assign(**dict(points.items()))

    flow_days: dict[str, int] = {}
    forcing_gaps, days = [], 0
    without: dict[str, list[str]] = {variable: [] for variable in download.why_absent}
    with StoreWriter(location) as writer:
        for gauge, record in _records(download, gauges):
            if record is None:
                left_out[gauge] = "an empty series file"
                continue
            writer.add(gauge, record)
            days += record.period.days
            flow_days[gauge] = int(np.isfinite(record.series["flow"]).sum())
            if any(np.isnan(values).any() for name, values in record.series.items() if name != "flow"):
                forcing_gaps.append(gauge)
            for variable in without.keys() - record.series.keys():
                without[variable].append(gauge)
        if not flow_days:
            raise InputError(f"{source} has no gauge with both a series and attributes.")
        writer.finish(
            download.name,
            attributes,
            download.default_attributes,
            download.flow_derived,
            why_absent=download.why_absent,
        )

    usual = attributes.loc[list(flow_days)].reindex(columns=list(download.default_attributes)).isna()
    absent = usual.all()
    remarks = {
        "No flow at all": [gauge for gauge, count in flow_days.items() if not count],
        "Gaps in forcing, kept as gaps": forcing_gaps,
        "Usual attributes that no gauge has": list(usual.columns[absent]),
        "Gauges that lack a usual attribute": list(usual.index[usual.loc[:, ~absent].any(axis=1)]),
    }
    notes = (
        f"Positions: {'centroids' if 'centroid_lat' in attributes else 'gauge positions (no centroids were given)'}",
        f"Flow is missing on {1 - sum(flow_days.values()) / days:.1%} of days",
        *(f"{remark} ({len(names)}): {listing(names)}" for remark, names in remarks.items() if names),
        *(
            f"No {variable} ({len(names)}): {listing(names, 3)}. {download.why_absent[variable]}"
            for variable, names in without.items()
            if names
        ),
    )
    return Prepared(Store.open(location), left_out, notes)


def _records(download: Download, gauges: list[str]) -> Iterator[tuple[str, Record | None]]:
    """Records in order, read in threads that stay only a few files ahead."""
    ahead: deque[tuple[str, Future[Record | None]]] = deque()
    with ThreadPoolExecutor(_THREADS) as threads:
        for gauge in gauges:
            ahead.append((gauge, threads.submit(download.records[gauge])))
            if len(ahead) > 4 * _THREADS:
                ready, reading = ahead.popleft()
                yield ready, reading.result()
        for ready, reading in ahead:
            yield ready, reading.result()
