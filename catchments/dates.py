"""Dates as people and spreadsheets write them."""

import numpy as np


def calendar_days(years: np.ndarray, months: np.ndarray, days: np.ndarray) -> np.ndarray:
    """datetime64[D] from numbers; NaT where there is no such day."""
    exists = (years >= 1000) & (years <= 9999) & (months >= 1) & (months <= 12) & (days >= 1) & (days <= 31)
    month_of = np.where(exists, (years - 1970) * 12 + months - 1, 0).astype(np.int64).astype("datetime64[M]")
    dates = month_of.astype("datetime64[D]") + np.where(exists, days - 1, 0).astype(np.int64)
    return np.where(exists & (dates.astype("datetime64[M]") == month_of), dates, np.datetime64("NaT", "D"))
