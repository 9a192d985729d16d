"""Running a study's result at one target on new forcing, as the mean of its members."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
import xarray as xr

from catchments.errors import InputError, listing
from catchments.files.gauge_files import FORCING, read_gauge
from catchments.files.named_columns import ColumnNames
from catchments.files.series_files import write_series
from catchments.hydrology.units import to_m3_per_second
from catchments.messages import say
from catchments.storage.locations import Location
from catchments.store import Store
from flowkin.arguments import File
from flowkin.gauge.forcing import runnable
from flowkin.gauge.simulating import require_writable
from orchestrator.runs.folder_tables import table
from orchestrator.runs.member_table import read_members
from orchestrator.runs.results import Results
from orchestrator.studies.settings import ENSEMBLE
from orchestrator.studies.ungauged.gauges import WITH_DONORS
from trainables.cache import Cache
from trainables.inference import flows
from trainables.network import Network


@dataclass(frozen=True)
class Wanted:
    """Which of a run's results. What is None is left to `_chosen`."""

    target: str | None = None
    experiment: str | None = None
    model: str | None = None
    seed: int | None = None


def _narrowed(rows: pd.DataFrame, column: str, wanted: str | int | None) -> pd.DataFrame:
    if wanted is not None and not (rows[column] == wanted).any():
        known = listing(map(str, rows[column].unique()))
        raise InputError(f'The run has no result for the {column} "{wanted}" here. It has {known}.')
    return rows if wanted is None else rows[rows[column] == wanted]


def _require_one(rows: pd.DataFrame, column: str, option: str, why: str = "") -> None:
    if rows[column].nunique() > 1:
        raise InputError(f"Choose one of the run's {column}s with {option}{why}: {listing(rows[column].unique())}.")


def _chosen(run: Results, wanted: Wanted) -> pd.DataFrame:
    """The test rows of the results to average, one for each seed and model. Test scores never choose."""
    if (metrics := run.metrics).empty:
        raise InputError("The run has no result yet.")
    if wanted.experiment in WITH_DONORS.values():
        raise InputError(
            f"{wanted.experiment} needs other gauges' flow, so it cannot run on new forcing. Choose the experiment "
            "without donors, or use `flowkin fit`."
        )
    at_target = _narrowed(metrics[~metrics["experiment"].isin(WITH_DONORS.values())], "target", wanted.target)
    _require_one(at_target, "target", "--target")
    rows = _narrowed(_narrowed(at_target, "experiment", wanted.experiment), "model", wanted.model)
    rows = _narrowed(rows, "seed", wanted.seed)
    if not (is_swept := rows["experiment"].str.contains("@")).all():  # a sweep's records are not the study's own
        rows = rows[~is_swept]
    scores = rows[rows["period"] == "validation"].groupby(["experiment", "model"], sort=False)["nse"].mean().dropna()
    if len(scores) > 1:
        experiment, model = scores.idxmax()
        say(f"{experiment} with {model} has the best validation NSE, {scores.max():.3f}, of {len(scores)} results.")
        rows = rows[(rows["experiment"] == experiment) & (rows["model"] == model)]
    for column, option in (("experiment", "--experiment"), ("model", "--model-name")):
        _require_one(rows, column, option, ", since no validation score tells them apart")
    if rows["model"].iloc[0] == ENSEMBLE:
        rows = at_target[(at_target["experiment"] == rows["experiment"].iloc[0]) & (at_target["model"] != ENSEMBLE)]
        rows = rows[rows["model"].isin(run.about["study"].get("ensemble_of") or rows["model"])]
    return rows[rows["period"] == "test"]


def _networks(run: Results, fit: str, cache: Location | None) -> list[Network]:
    """The members of one result."""
    recorded = run.about.get("cache")
    folders = [cache] if cache else [run.out / "cache", *([Location.of(recorded)] if recorded else [])]
    networks = []
    for key in read_members(run.out, [fit]).query("error.isna()")["key"]:
        if (network := next(filter(None, (Cache(folder).network(key) for folder in folders)), None)) is None:
            raise InputError(f"{folders[0]} lacks the weights of that result. Give the run's cache with --cache.")
        networks.append(network)
    return networks


def _attributes(run: Results, target: str, names: Sequence[str]) -> pd.Series:
    """As the models were given them."""
    kept = table(run.out, "attributes", ["gauge_id"]).set_index("gauge_id")
    if names and kept.empty:  # a run of version 0.1
        store = Store.open(run.about["data"]["store"])
        if store.digest != run.about["data"]["digest"]:
            raise InputError(f"The store {store.location} has changed since the run in {run.out}. Run the study again.")
        kept = store.numeric_attributes(names)
    return kept.loc[target, list(names)] if names else pd.Series(dtype=float)


def simulate(
    folder: Location,
    wanted: Wanted,
    series: Sequence[File | pd.DataFrame | xr.Dataset],
    out: Location | None,
    flow_unit: str | None,
    date_order: str | None,
    cache: Location | None,
    columns: ColumnNames | None = None,
    trust_forcing: bool = False,
) -> pd.DataFrame:
    if out:
        require_writable(out, series)
    run = Results.read(folder)
    rows = _chosen(run, wanted)
    target, results = rows["target"].iloc[0], [_networks(run, fit, cache) for fit in rows["fit"]]
    place = (
        table(folder, "gauges", ["gauge_id"]).set_index("gauge_id").reindex([target], columns=["lat", "lon", "area"])
    )
    lat, lon, area = (None if pd.isna(value) else float(value) for value in place.iloc[0])
    given = read_gauge(
        series,
        flow_unit,
        lat,
        lon,
        area,
        None,
        date_order,
        bool(flow_unit),
        columns=columns,
        trust_forcing=trust_forcing,
    )
    taken = {name for members in results for network in members for name in network.scaler.forcing.names}
    if taken >= set(FORCING):  # a model that takes less needs no more
        given = given.with_forcing()
    notes = dict.fromkeys(given.notes)

    def flow(network: Network) -> pd.Series:
        attributes = _attributes(run, target, network.scaler.attributes.names)
        forcing = runnable(given.series, network.scaler.forcing.names, attributes, network.warm_up)
        notes.update(dict.fromkeys(forcing.notes))
        values = flows([network], forcing.dataset, forcing.span)[0, 0].clip(0)
        return pd.Series(np.where(forcing.blank, np.nan, values), forcing.span.period.dates(), dtype=float)

    # Each result counts once, however many of its members failed, as in the run's own ensemble.
    simulated = sum(sum(map(flow, members)) / len(members) for members in results) / len(results)
    for note in notes:
        say(note)
    depths = pd.DataFrame({"simulated": simulated})
    if (observed := given.series["flow"].reindex(depths.index)).notna().any():
        depths.insert(0, "observed", observed)
    record = depths.join(to_m3_per_second(depths, area or np.nan).add_suffix("_m3s")).rename_axis("date").reset_index()
    if out:
        about = {"name": target, "lat": lat, "lon": lon, "area": area, "experiment": rows["experiment"].iloc[0]}
        write_series(record, out, about)
    return record
