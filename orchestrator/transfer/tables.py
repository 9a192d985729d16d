"""Tables that describe a transfer study's sources, written beside its results."""

from collections.abc import Collection, Iterable
from contextlib import suppress

import numpy as np
import pandas as pd

from catchments.errors import InputError
from orchestrator.transfer.sources import WEIGHTINGS, Sources
from selection.clusters import cluster_attributes
from selection.composite import fold


def _table(rows: Iterable[Iterable[object]], **types: object) -> pd.DataFrame:
    return pd.DataFrame(rows, columns=list(types)).astype(types)


def rankings(each: dict[tuple[str, str], pd.DataFrame]) -> pd.DataFrame:
    if not each:
        return _table([], target=str, ranking=str, rank=np.int64, gauge_id=str, distance=float)
    return pd.concat(each, names=["target", "ranking"]).reset_index(["target", "ranking"]).reset_index(drop=True)


def hold_outs(groups: list[tuple[str, ...]]) -> pd.DataFrame:
    rows = [(target, number) for number, group in enumerate(groups, 1) for target in group]
    return _table(rows, target=str, group=np.int64)


def weights(sources: Sources, targets: Iterable[str], used: Collection[str]) -> pd.DataFrame:
    """Of the composite rankings among `used`."""
    rows = [
        (target, name, *entry)
        for target in targets
        for name in WEIGHTINGS
        if name in used
        for entry in sources.weights(name, fold(target)).items()
    ]
    return _table(rows, target=str, ranking=str, feature=str, weight=float)


def clusters(sources: Sources) -> dict[str, pd.DataFrame]:
    """The groups in use, and k-means' elbow and silhouette, which show how well the data support pinned groups."""
    members, curve = [], _table([], k=np.int64, inertia=float, silhouette=float)
    pinned = isinstance(sources.study.rankings.clusters, dict)
    with suppress(InputError):  # too few attributes to cluster, in a study that does not rank by them
        own = sources.clustering
        members = [(name, attribute, pinned) for name, group in own.groups.items() for attribute in group]
        curve = cluster_attributes(sources.attributes, seed=sources.study.rankings.seed).curve if pinned else own.curve
    return {"clusters": _table(members, cluster=str, attribute=str, pinned=bool), "cluster_curve": curve}
