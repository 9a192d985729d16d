"""How much distance and each attribute say about whether two catchments' hydrographs are alike.

The weights are learned from pairs of gauged sources, so the ranking that they give needs no flow at the target.
"""

import hashlib
from collections.abc import Iterable
from typing import Literal

import numpy as np
import pandas as pd

from catchments.errors import InputError
from selection.rankings import great_circle
from selection.standardising import standardised

Weighting = Literal["information", "forest"]

FOLDS = 5
DISTANCE = "geographic distance"
_MOST_PAIRS = 3000
_MOST_GAUGES = 1000
_FEWEST_PAIRS = 10
_FEWEST_SHARED_DAYS = 28
_BINS = 8


def fold(gauge: str) -> int:
    """Weights learned without one fold serve all of its gauges. By id alone, so other targets change nothing."""
    return int.from_bytes(hashlib.blake2b(gauge.encode(), digest_size=4).digest()) % FOLDS


def learned_from(gauges: Iterable[str], seed: int) -> list[str]:
    """Those whose flow `weights` should be given. It compares every pair, and a sample of a large set tells as much."""
    return sorted(np.random.default_rng(seed).permutation(sorted(gauges))[:_MOST_GAUGES].tolist())


def _unlikeness(flow: np.ndarray) -> np.ndarray:
    """[gauges, days] -> [gauges, gauges]: 1 - r of the square root of flow, which keeps floods from deciding all."""
    known = np.isfinite(flow)
    roots = np.sqrt(np.where(known, np.maximum(flow, 0), 0), dtype=np.float64)
    days = np.maximum(known.sum(axis=1, keepdims=True), 1)
    anomaly = np.where(known, roots - roots.sum(axis=1, keepdims=True) / days, 0)
    spread = np.sqrt(np.square(anomaly).sum(axis=1, keepdims=True) / days)
    scores, present = anomaly / np.where(spread > 0, spread, np.inf), known.astype(np.float32)
    shared = present @ present.T
    return np.where(shared >= _FEWEST_SHARED_DAYS, 1 - scores @ scores.T / np.maximum(shared, 1), np.nan)


def _redundancy(values: np.ndarray) -> np.ndarray:
    """[rows, columns] -> [columns]: the share of each one's information that every column holds, summed.

    It is 1 for a column that is independent of the rest, and 2 for one that has a copy.
    """
    from scipy.stats import entropy, rankdata

    bins = (rankdata(values, "min", axis=0).astype(int) - 1) * _BINS // len(values)
    members = np.eye(_BINS)[bins].reshape(len(values), -1)
    counts = (members.T @ members).reshape(values.shape[1], _BINS, values.shape[1], _BINS).swapaxes(1, 2)
    joint = entropy(counts.reshape(*counts.shape[:2], -1), axis=2)
    own = joint.diagonal()
    return np.maximum((own[:, None] + own - joint).sum(axis=1) / np.where(own > 0, own, 1), 1)


def weights(
    positions: pd.DataFrame, attributes: pd.DataFrame, flow: pd.DataFrame, by: Weighting, seed: int = 0
) -> pd.Series:
    """Weights that sum to 1, for `DISTANCE` and then each attribute, learned from the gauges of `flow` [days, gauges].

    Each is the mutual information between that difference and the unlikeness of two hydrographs, divided by its
    redundancy; or its importance in a random forest that predicts the unlikeness from all the differences.
    """
    gauges = sorted(set(flow.columns) & set(positions.dropna().index) & set(attributes.dropna().index))
    unlike = _unlikeness(flow[gauges].to_numpy().T)
    pairs = np.argwhere(np.triu(np.isfinite(unlike), 1))
    if len(pairs) < _FEWEST_PAIRS:
        raise InputError(
            f"A composite ranking learns from pairs of sources with flow on the same days. There are {len(pairs)}, "
            f"and it needs {_FEWEST_PAIRS}. Add sources, or choose another ranking."
        )
    one, other = np.random.default_rng(seed).permutation(pairs)[:_MOST_PAIRS].T
    places = positions.loc[gauges, ["lat", "lon"]].to_numpy(dtype=np.float64)
    values = standardised(attributes.loc[gauges].to_numpy(dtype=np.float64), axis=0)
    differences = np.column_stack([great_circle(places[one], places[other]), np.abs(values[one] - values[other])])
    # Rounded, so that machines that sum in another order still agree on the ranking.
    differences, wanted = differences.round(9), unlike[one, other].round(9)
    if by == "information":
        from sklearn.feature_selection import mutual_info_regression

        found = mutual_info_regression(differences, wanted, n_neighbors=5, random_state=seed) / _redundancy(differences)
    else:
        from sklearn.ensemble import RandomForestRegressor

        forest = RandomForestRegressor(40, min_samples_leaf=5, max_features=1 / 3, max_samples=0.5, random_state=seed)
        found = forest.fit(differences, wanted).feature_importances_
    found = np.where(np.ptp(differences, axis=0) > 0, found, 0)
    found = found if found.sum() > 0 else np.ones(len(found))
    return pd.Series(found / found.sum(), [DISTANCE, *attributes.columns], name="weight")
