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
    from sklearn.cluster import KMeans
    from sklearn.metrics import silhouette_score
    from threadpoolctl import threadpool_limits

    complete = attributes.dropna().sort_index().sort_index(axis=1)
    if len(complete) < 2 or not complete.shape[1]:
        raise InputError("Clustering attributes needs an attribute, and at least two gauges that have every one.")
    points = standardised(complete.to_numpy(dtype=np.float64), axis=0).T  # [attributes, gauges]
    distinct = len(np.unique(points.round(6), axis=0))
    if k is not None and not 1 <= k <= distinct:
        raise InputError(f"Cannot make {k} clusters of {distinct} distinct attributes. Ask for 1 to {distinct}.")

    labels, rows = {}, []
    # Threads only slow down work this small.
    with threadpool_limits(1):
        # A rotation into as many dimensions as there are points keeps every distance, however many gauges there are.
        points = np.linalg.qr(points.T, mode="r").T
        for count in sorted({*range(1, min(_MOST_CLUSTERS, distinct) + 1), k or 1}):
            fitted = KMeans(count, n_init=_STARTS if count > 1 else 1, random_state=seed).fit(points)
            labels[count] = fitted.labels_
            silhouette = silhouette_score(points, fitted.labels_) if 1 < count < len(points) else np.nan
            rows.append((count, float(fitted.inertia_), float(silhouette)))
    curve = pd.DataFrame(rows, columns=["k", "inertia", "silhouette"])
    if k is None:
        k = int(curve.set_index("k")["silhouette"].fillna(-np.inf).idxmax())

    label_of = dict(zip(complete.columns, labels[k]))
    groups = [tuple(name for name in attributes.columns if label_of[name] == label) for label in set(labels[k])]
    groups.sort(key=lambda names: (-len(names), min(names)))
    return Clustering({f"C{number}": names for number, names in enumerate(groups, 1)}, curve)
