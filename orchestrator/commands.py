"""The functions behind the commands. Each imports what it needs when called, so that the others start quickly."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING, Literal, TypeAlias

if TYPE_CHECKING:
    import pandas as pd

    from catchments.locations import Location
    from catchments.prepare import Prepared
    from orchestrator.design import Design
    from orchestrator.planning import Plan
    from orchestrator.run_folder import Status
    from orchestrator.running import Results
    from orchestrator.study_file import StudyLike
    from trainables.cache import Cache

Where: TypeAlias = "str | os.PathLike[str] | Location"
Device = Literal["auto", "cpu", "gpu"]


def prepare(
    source: str | os.PathLike[str],
    store: Where,
    centroids: str | os.PathLike[str] | None = None,
    forcing: str | None = None,
) -> Prepared:
    """Recognise the dataset in the folder `source`, and write it as a store. `forcing` picks a CAMELS-US product."""
    from catchments.prepare import prepare

    return prepare(source, store, centroids, forcing)


def rank(
    store: Where, gauge: str | int, by: str, top: int | None = None, study: StudyLike | None = None
) -> pd.DataFrame:
    """Sources in order of likeness to `gauge`, as a study would rank them: rank, gauge_id, distance."""
    from catchments.store import Store
    from orchestrator.transfer.ranking import rank

    return rank(Store.open(store), str(gauge), by, top, study)


def init(preset: str) -> str:
    """A commented study file with the preset's values."""
    from orchestrator.study_file import preset_text

    return preset_text(preset)


def _design(study: StudyLike, store: Where) -> Design:
    from catchments.store import Store
    from orchestrator.study_file import load

    return load(study).design(Store.open(store))


def _cache(out: Where, cache: Where | None) -> Cache:
    from catchments.locations import Location
    from trainables.cache import Cache

    return Cache(Location.of(cache) if cache else Location.of(out) / "cache")


def plan(study: StudyLike, store: Where, out: Where | None = None, cache: Where | None = None) -> Plan:
    """Check a study against the data, and count its fits, those already done, and the cost of the rest."""
    from orchestrator.planning import plan

    return plan(_design(study, store), _cache(out or "", cache) if out or cache else None)


def run(
    study: StudyLike,
    store: Where,
    out: Where,
    cache: Where | None = None,
    device: Device = "auto",
    workers: int | None = None,
    checkpoint_seconds: float = 120,
) -> Results:
    """Run a study, or the rest of it. `study` is a YAML file, or a mapping with the same keys."""
    from catchments.locations import Location
    from orchestrator.execution import Compute
    from orchestrator.running import run

    compute = Compute(device, workers, checkpoint_seconds)
    return run(_design(study, store), Location.of(out), _cache(out, cache), compute)


def status(out: Where) -> Status:
    """How far the run in `out` is."""
    from catchments.locations import Location
    from orchestrator.run_folder import status

    return status(Location.of(out))


def score(file: Where, store: Where | None = None, trends: bool = False) -> pd.DataFrame:
    """NSE, KGE, FHV, FMS and FLV of a table with date, observed and simulated columns.

    `store` supplies observed flow and areas where the table has none. `trends` adds Sen's slopes and their R².
    """
    from catchments.scoring import score

    return score(file, store, trends)


def demo(out: Where = "flowkin-demo") -> Results:
    """Run a small transfer study on generated catchments."""
    from orchestrator.demo import lay_out

    return run(*lay_out(out))
