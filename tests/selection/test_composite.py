import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from catchments.errors import InputError
from selection import composite, rankings
from selection.hold_outs import hold_outs

GAUGES = [f"g{number:02}" for number in range(50)]
RANDOM = np.random.default_rng(0)
POSITIONS = pd.DataFrame(RANDOM.uniform([50, -4], [56, 1], (50, 2)), GAUGES, ["lat", "lon"])
ATTRIBUTES = pd.DataFrame(RANDOM.random((50, 3)), GAUGES, ["snow", "clay", "crops"]).assign(constant=1.0)


def flow_peaking_by(values):
    phase = 2 * (values - values.min()) / np.ptp(values)
    return pd.DataFrame(2 + np.sin(np.arange(365)[:, None] / 58.1 + phase.to_numpy()), columns=GAUGES)


@pytest.mark.parametrize("by", ["information", "forest"])
@pytest.mark.parametrize(("cause", "values"), [("snow", ATTRIBUTES["snow"]), (composite.DISTANCE, POSITIONS["lat"])])
def test_what_shapes_the_hydrographs_gets_the_weight(by, cause, values):
    weights = composite.weights(POSITIONS, ATTRIBUTES, flow_peaking_by(values), by)
    assert weights[cause] > 0.6
    assert weights["constant"] == 0
    assert weights.sum() == pytest.approx(1)


def test_a_copy_of_an_attribute_shares_its_weight():
    flow = flow_peaking_by(ATTRIBUTES["snow"] + ATTRIBUTES["clay"])
    once = composite.weights(POSITIONS, ATTRIBUTES, flow, "information")
    twice = composite.weights(POSITIONS, ATTRIBUTES.assign(copy=ATTRIBUTES["snow"]), flow, "information")
    assert (twice["snow"] + twice["copy"]) / twice["clay"] == pytest.approx(once["snow"] / once["clay"], rel=0.1)


def test_one_weight_gives_the_plain_ranking():
    def order(name):
        weights = pd.Series(0.0, [composite.DISTANCE, *ATTRIBUTES])
        weights[name] = 1
        return rankings.composite(POSITIONS, ATTRIBUTES, weights, "g00", GAUGES)["gauge_id"].tolist()

    assert order(composite.DISTANCE) == rankings.spatial(POSITIONS, "g00", GAUGES)["gauge_id"].tolist()
    assert order("clay") == (ATTRIBUTES["clay"] - ATTRIBUTES.loc["g00", "clay"]).abs().sort_values().index[1:].tolist()


def test_weights_are_learned_from_all_of_a_small_set_and_a_seeded_sample_of_a_large_one():
    assert composite.learned_from(GAUGES[::-1], 0) == GAUGES
    many = [f"g{number:04}" for number in range(7000)]
    sample = composite.learned_from(many, 0)
    assert len(set(sample)) == 1000 and sample == composite.learned_from(many[::-1], 0) != many[:1000]


def test_too_few_sources_are_refused():
    with pytest.raises(InputError, match="pairs of sources"):
        composite.weights(POSITIONS, ATTRIBUTES, flow_peaking_by(ATTRIBUTES["snow"])[GAUGES[:4]], "forest")


@given(st.sets(st.text(max_size=3), min_size=1, max_size=60), st.integers(1, 700))
def test_hold_outs_part_the_targets_and_spare_most_sources(targets, sources):
    groups = hold_outs(targets, sources)
    assert sorted(target for group in groups for target in group) == sorted(targets)
    assert max(map(len, groups)) <= (1 if len(targets) <= 4 else max(1, sources / 20))
