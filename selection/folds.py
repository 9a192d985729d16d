"""Dividing gauges into folds that are held out in turn. No flow decides them, nor the order the gauges come in.

Each function gives the name of every gauge's fold, indexed by gauge.
"""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np
import pandas as pd

from catchments.errors import InputError, listing


def random_folds(gauges: Iterable[str], count: int, seed: int) -> pd.Series:
    """Folds "1" to `count`, whose sizes differ by one at most."""
    ordered = sorted(gauges)
    _require(count, len(ordered), "gauges")
    numbers = np.random.default_rng(seed).permutation(len(ordered)) % count + 1
    return pd.Series(numbers, ordered).astype(str)


def labelled_folds(labels: pd.Series, groups: Mapping[str, Sequence[str]] | None = None) -> pd.Series:
    """A fold for each distinct label, or for each named group of labels."""
    if labels.isna().any():
        raise InputError(f'The attribute "{labels.name}" has no value at {listing(labels.index[labels.isna()])}.')
    texts = labels.sort_index().map(lambda label: f"{label:.15g}" if isinstance(label, float) else str(label))
    if groups:
        fold_of: dict[str, str] = {}
        for fold, members in groups.items():
            for label in members:
                if fold_of.setdefault(_plain(label), fold) != fold:
                    raise InputError(f'"{label}" is in both the regions {fold_of[_plain(label)]} and {fold}.')
        if strays := sorted({text for text in texts if _plain(text) not in fold_of}):
            raise InputError(f'No region lists {listing(strays)}, which gauges have as their "{labels.name}".')
        texts = texts.map(lambda text: fold_of[_plain(text)])
    if texts.nunique() < 2:
        raise InputError(f'The attribute "{labels.name}" puts every gauge in one region, so none can be held out.')
    return texts


def spatial_folds(positions: pd.DataFrame, count: int, seed: int) -> pd.Series:
    """k-means of lat and lon on the sphere, numbered from west to east."""
    from sklearn.cluster import KMeans

    positions = positions.sort_index()
    if (unplaced := positions.isna().any(axis=1)).any():
        raise InputError(f"Spatial clusters need a position for {listing(positions.index[unplaced])}.")
    _require(count, len(positions.drop_duplicates()), "distinct positions")
    lat, lon = np.radians(positions[["lat", "lon"]].to_numpy(dtype=np.float64)).T
    points = np.column_stack([np.cos(lat) * np.cos(lon), np.cos(lat) * np.sin(lon), np.sin(lat)])
    clusters = KMeans(count, n_init=20, random_state=seed).fit(points)
    x, y, _ = clusters.cluster_centers_.T
    return pd.Series(np.arctan2(y, x).argsort().argsort()[clusters.labels_] + 1, positions.index).astype(str)


def _plain(label: str) -> str:
    """Spreadsheets drop leading zeros, so 01 and 1 are one label."""
    return label.lstrip("0") if label.isdigit() else label


def _require(count: int, available: int, what: str) -> None:
    if not 2 <= count <= available:
        raise InputError(f"Cannot make {count} folds of {available} {what}. Ask for at least 2, and no more than that.")
