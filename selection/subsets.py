"""The seven subsets of a ranking."""

import pandas as pd

from catchments.errors import InputError

# First and last rank, both included.
SUBSETS: dict[int, tuple[int, int]] = {
    1: (1, 10),
    2: (11, 20),
    3: (21, 30),
    4: (31, 40),
    5: (1, 20),
    6: (1, 30),
    7: (1, 40),
}


def subset(ranking: pd.DataFrame, number: int) -> tuple[str, ...]:
    """The gauges of one subset, nearest first."""
    if number not in SUBSETS:
        raise InputError(f"There is no subset {number}. They are numbered 1 to {len(SUBSETS)}.")
    first, last = SUBSETS[number]
    if len(ranking) < last:
        raise InputError(
            f"Subset {number} takes ranks {first} to {last}, but only {len(ranking)} sources could be ranked. "
            "Leave it out, or add sources."
        )
    return tuple(ranking["gauge_id"].iloc[first - 1 : last].tolist())
