"""Z-scores."""

import numpy as np


def standardised(values: np.ndarray, axis: int | None) -> np.ndarray:
    """Zero mean and unit variance along `axis`. What is constant becomes zero, and so adds no distance."""
    varies = np.ptp(values, axis=axis, keepdims=True) > 0
    spread = np.where(varies, values.std(axis=axis, keepdims=True), np.inf)
    return (values - values.mean(axis=axis, keepdims=True)) / spread
