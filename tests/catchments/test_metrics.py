import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from catchments.metrics import METRICS, flv, fms, scores

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
seeds = st.integers(0, 2**32 - 1)


@given(seeds, st.integers(60, 1200))
def test_equal_neuralhydrology_where_no_floor_acts(seed, days):
    peer = pytest.importorskip("neuralhydrology.evaluation.metrics")
    xarray = pytest.importorskip("xarray")
    random = np.random.default_rng(seed)
    observed = random.lognormal(0, 1, days)
    simulated = observed * random.lognormal(0.1, 0.3, days)
    observed[random.integers(days, size=5)] = simulated[random.integers(days, size=5)] = np.nan
    functions = {"nse": peer.nse, "kge": peer.kge, "fhv": peer.fdc_fhv, "fms": peer.fdc_fms, "flv": peer.fdc_flv}
    expected = {name: f(xarray.DataArray(observed), xarray.DataArray(simulated)) for name, f in functions.items()}
    assert scores(observed, simulated) == pytest.approx(expected, rel=1e-9, abs=1e-9)


def test_halved_flow_by_hand():
    observed = np.arange(1.0, 101.0)
    expected = {"nse": 1 - 338350 / 4 / 83325, "kge": 1 - math.sqrt(0.5), "fhv": -50, "fms": 0, "flv": 0}
    assert scores(observed, observed / 2) == pytest.approx(expected, abs=1e-9)


@given(
    seeds,
    st.sampled_from([0, 0.01, 1, 1000]),
    st.floats(1e-3, 1e3),
    st.sampled_from([0.0, -0.2, 1e-9]),
    st.integers(0, 1),
)
def test_one_dry_day_barely_moves_the_low_flow_scores(seed, baseflow, size, dry, side):
    random = np.random.default_rng(seed)
    storms = random.lognormal(0, 1, 1096)
    flows = size * (baseflow + np.array([storms, storms * random.lognormal(0, 0.1, 1096)]))
    before = flv(*flows), fms(*flows)
    # Any day but the lowest, which FLV by its definition measures all the others from.
    flows[side, random.choice(np.argsort(flows[side])[1:])] = dry
    assert (flv(*flows), fms(*flows)) == pytest.approx(before, abs=5)


@pytest.mark.parametrize("side", [0, 1])
def test_the_lowest_day_of_a_baseflow_river_may_be_the_dry_one(side):
    days = np.arange(1096)
    flows = np.array([50 + 5 * np.sin(days / 58), 49 + 5.5 * np.sin(days / 58 + 0.1)])
    before = flv(*flows)
    flows[side, flows[side].argmin()] = 0
    assert flv(*flows) == pytest.approx(before, abs=2)


@pytest.mark.parametrize("observed", [[], [np.nan] * 3, [1.0], [0.0] * 100])
@pytest.mark.parametrize("name", METRICS)
def test_undefined_scores_are_nan(name, observed):
    assert math.isnan(METRICS[name](observed, np.arange(len(observed)) + 1.0))


def test_a_constant_that_rounding_gives_a_variance_has_no_nse():
    assert math.isnan(METRICS["nse"](np.full(365, 0.1), np.arange(365)))
