"""Groups of attributes that rise and fall together across catchments."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from catchments.errors import InputError
from selection.standardising import standardised

_MOST_CLUSTERS = 8
_STARTS = 100


@dataclass(frozen=True, eq=False)
class Clustering:
    groups: dict[str, tuple[str, ...]]  # "C1" is the largest
    curve: pd.DataFrame  # k, inertia (for the elbow) and silhouette


def cluster_attributes(attributes: pd.DataFrame, k: int | None = None, seed: int = 0) -> Clustering:
    """k-means of the standardised columns, over the gauges that have them all. No `k`: the best silhouette's."""
    from scipy.spatial.distance import pdist, squareform
    from sklearn.metrics import silhouette_score

    complete = attributes.dropna().sort_index().sort_index(axis=1)
    if len(complete) < 2 or not complete.shape[1]:
        raise InputError("Clustering attributes needs an attribute, and at least two gauges that have every one.")
    points = standardised(complete.to_numpy(dtype=np.float64), axis=0).T  # [attributes, gauges]
    distinct = len(np.unique(points.round(6), axis=0))
    if k is not None and not 1 <= k <= distinct:
        raise InputError(f"Cannot make {k} clusters of {distinct} distinct attributes. Ask for 1 to {distinct}.")

    squared = squareform(pdist(points, "sqeuclidean"))
    labels, rows = {}, []
    for count in sorted({*range(1, min(_MOST_CLUSTERS, distinct) + 1), k or 1}):
        labels[count], inertia = _k_means(squared, count, np.random.default_rng(seed))
        defined = 1 < count < len(points)
        silhouette = silhouette_score(np.sqrt(squared), labels[count], metric="precomputed") if defined else np.nan
        rows.append((count, inertia, float(silhouette)))
    curve = pd.DataFrame(rows, columns=["k", "inertia", "silhouette"])
    if k is None:
        k = int(curve.set_index("k")["silhouette"].fillna(-np.inf).idxmax())

    label_of = dict(zip(complete.columns, labels[k]))
    groups = [tuple(name for name in attributes.columns if label_of[name] == label) for label in set(labels[k])]
    groups.sort(key=lambda names: (-len(names), min(names)))
    return Clustering({f"C{number}": names for number, names in enumerate(groups, 1)}, curve)


def _k_means(squared: np.ndarray, k: int, random: np.random.Generator) -> tuple[np.ndarray, float]:
    """The labels and inertia of the best of many starts, from squared distances [points, points].

    By Hartigan's method, which moves one point at a time. With a few points in hundreds of dimensions, each point
    pulls its own centre towards it, so Lloyd's method (scikit-learn's) stalls and gives other groups for each seed.
    """
    starts = np.arange(_STARTS)
    labels = random.permuted(np.tile(np.arange(len(squared)) % k, (_STARTS, 1)), axis=1)  # [starts, points]
    moved = True
    while moved:
        moved = False
        for point in range(len(squared)):
            members = np.eye(k)[labels]  # [starts, points, k]
            size, own = members.sum(axis=1), labels[:, point]
            inertia = (members * (squared @ members)).sum(axis=1) / (2 * size)
            to_centre = (squared[point] @ members - inertia) / size
            # What the point adds to the inertia of each group: of another by joining, of its own by staying.
            cost = to_centre * size / (size + 1)
            cost[starts, own] = (to_centre * size / np.maximum(size - 1, 1))[starts, own]
            better = (cost.min(axis=1) < cost[starts, own] - 1e-9 * squared.max()) & (size[starts, own] > 1)
            labels[better, point] = cost.argmin(axis=1)[better]
            moved |= bool(better.any())
    totals = inertia.sum(axis=1)
    return labels[totals.argmin()], float(totals.min())
