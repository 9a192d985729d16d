"""Recognising a user's gauge as one of the store's, so that no base model for it has seen its flow."""

import pandas as pd

from catchments.periods import Period
from catchments.store import PLACE, Store
from selection.rankings import spatial

_FEWEST_DAYS = 30  # that two records must share


def same_flow(store: Store, flow: pd.Series) -> str | None:
    """The gauge whose flow is this one's, but for rounding and the area that it was divided by."""
    known = flow.dropna().loc[str(store.period.start) : str(store.period.end)].iloc[-1000:]
    if len(known) < _FEWEST_DAYS or known.min() == known.max():
        return None
    period = Period(known.index[0].date(), known.index[-1].date())
    flows = pd.DataFrame(store.series(store.gauges, ["flow"], period)[..., 0].T, period.dates(), list(store.gauges))
    flows = flows.loc[known.index]
    likeness = flows.loc[:, (flows.count() >= _FEWEST_DAYS) & (flows.std() > 0)].corrwith(known)
    return str(likeness.idxmax()) if (likeness > 0.999).any() else None


def same_place(store: Store, place: pd.Series) -> tuple[str | None, bool]:
    """The gauge that may be this one, and whether it surely is. Positions are often rounded to a tenth of a degree."""
    places = store.numeric_attributes(PLACE)
    positions = pd.concat([places, place[PLACE].astype(float).to_frame("").T]).set_axis(["lat", "lon", "area"], axis=1)
    near = spatial(positions, "", store.gauges).set_index("gauge_id")["distance"]
    mismatch = (places["area"][near.index] / place["area"] - 1).abs()
    close, same_area = near < 1.5, mismatch < 0.03
    alike = mismatch[((near < 10) & same_area) | (close & (mismatch < 0.2))]
    return (str(alike.idxmin()), bool((close & same_area)[alike.idxmin()])) if len(alike) else (None, False)
