"""Scores of simulated against observed flow. Days that lack either are dropped; an undefined score is NaN."""

import math
from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

# NeuralHydrology adds this to the denominators of FMS and FLV, and uses it as the flow of a dry day.
_EPSILON = 1e-6


def nse(observed: ArrayLike, simulated: ArrayLike) -> float:
    """Nash–Sutcliffe efficiency (Nash and Sutcliffe 1970): 1 - Σ(sim - obs)² / Σ(obs - mean obs)²."""
    obs, sim = _paired(observed, simulated)
    if not _varies(obs):
        return math.nan
    return 1 - _ratio(np.sum((sim - obs) ** 2), np.sum((obs - obs.mean()) ** 2))


def kge(observed: ArrayLike, simulated: ArrayLike) -> float:
    """Kling–Gupta efficiency (Gupta et al. 2009): 1 - √((r - 1)² + (σ ratio - 1)² + (mean ratio - 1)²)."""
    obs, sim = _paired(observed, simulated)
    if not (_varies(obs) and _varies(sim)):
        return math.nan
    spread, bias = _ratio(sim.std(), obs.std()), _ratio(sim.mean(), obs.mean())
    return 1 - math.hypot(correlation(obs, sim) - 1, spread - 1, bias - 1)


def correlation(observed: ArrayLike, simulated: ArrayLike) -> float:
    """Pearson's r."""
    obs, sim = _paired(observed, simulated)
    if not (_varies(obs) and _varies(sim)):
        return math.nan
    return _ratio(np.mean((obs - obs.mean()) * (sim - sim.mean())), obs.std() * sim.std())


def fhv(observed: ArrayLike, simulated: ArrayLike) -> float:
    """Bias of the highest 2% of flows, in percent (Yilmaz et al. 2008). Positive is an overestimate."""
    obs, sim = _duration_curves(observed, simulated)
    top = round(0.02 * len(obs))
    return 100 * _ratio(np.sum(sim[:top] - obs[:top]), np.sum(obs[:top]))


def fms(observed: ArrayLike, simulated: ArrayLike) -> float:
    """Bias of the log duration curve's slope from 20% to 70% exceedance, in percent (Yilmaz et al. 2008)."""
    obs, sim = map(_log_flow, _duration_curves(observed, simulated))
    high, low = round(0.2 * len(obs)), round(0.7 * len(obs))
    if low >= len(obs):
        return math.nan
    return _percent_bias(obs[high] - obs[low], sim[high] - sim[low])


def flv(observed: ArrayLike, simulated: ArrayLike) -> float:
    """Bias of the lowest 30% of flows, in percent (Yilmaz et al. 2008).

    -100 (S_sim - S_obs) / S_obs, where S = Σ(log q - log min q). Positive: the simulated low flows are too even.
    """
    obs, sim = map(_log_flow, _duration_curves(observed, simulated))
    low = round(0.3 * len(obs))
    if low == 0:
        return math.nan
    return 0.0 - _percent_bias(np.sum(obs[-low:] - obs[-1]), np.sum(sim[-low:] - sim[-1]))


def flv_volume(observed: ArrayLike, simulated: ArrayLike) -> float:
    """Bias of the volume of the lowest 30% of flows, in percent: the FLV of Feng et al. (2023). Positive is too much.

    It is not comparable with `flv`: doubling every flow gives 100 here and 0 there.
    """
    obs, sim = (curve[::-1] for curve in _duration_curves(observed, simulated))
    low = round(0.3 * len(obs))
    return 100 * _ratio(np.sum(sim[:low] - obs[:low]), np.sum(obs[:low]))


METRICS: dict[str, Callable[[ArrayLike, ArrayLike], float]] = {
    "nse": nse,
    "kge": kge,
    "fhv": fhv,
    "fms": fms,
    "flv": flv,
}


def scores(observed: ArrayLike, simulated: ArrayLike) -> dict[str, float]:
    paired = _paired(observed, simulated)
    return {name: metric(*paired) for name, metric in METRICS.items()}


def _paired(observed: ArrayLike, simulated: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
    obs, sim = np.asarray(observed, dtype=np.float64), np.asarray(simulated, dtype=np.float64)
    if obs.shape != sim.shape:
        raise ValueError(f"Observed flow has shape {obs.shape} and simulated flow {sim.shape}.")
    both = np.isfinite(obs) & np.isfinite(sim)
    return (obs.ravel(), sim.ravel()) if both.all() else (obs[both], sim[both])


def _duration_curves(observed: ArrayLike, simulated: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
    obs, sim = _paired(observed, simulated)
    return np.sort(obs)[::-1], np.sort(sim)[::-1]


def _log_flow(flow: np.ndarray) -> np.ndarray:
    """Log flow, with dry days raised to the lowest flow that the same series has on any other day.

    FLV measures every low flow from the minimum, so a fixed floor, or a share of the mean, lets one dry day add
    log(lowest flow / floor) to every term. That dwarfs the sum itself in a river whose baseflow barely varies.
    """
    flowing = flow[flow > _EPSILON]
    return np.log(np.maximum(flow, flowing.min() if flowing.size else _EPSILON))


def _varies(flow: np.ndarray) -> bool:
    # Not by the variance, which rounding leaves above zero for a constant such as 0.1.
    return bool(flow.size and flow.min() < flow.max())


def _ratio(numerator: float, denominator: float) -> float:
    return float(numerator) / float(denominator) if denominator else math.nan


def _percent_bias(observed: float, simulated: float) -> float:
    return 100 * _ratio(simulated - observed, observed + _EPSILON) if observed else math.nan
