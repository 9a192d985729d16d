import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from catchments.errors import InputError
from selection.folds import labelled_folds, random_folds, spatial_folds


@given(st.integers(2, 12), st.integers(0, 60), st.integers(0, 99))
def test_random_folds_are_even_and_ignore_the_order_of_gauges(count, more, seed):
    gauges = [f"{number:03}" for number in range(count + more)]
    folds = random_folds(gauges, count, seed)
    sizes = folds.value_counts()
    assert len(sizes) == count and sizes.max() - sizes.min() <= 1 and list(folds.index) == gauges
    assert folds.equals(random_folds(reversed(gauges), count, seed))


def test_the_papers_gauges_make_nine_folds_of_67_and_one_of_68():
    gauges = list(map(str, range(671)))
    assert sorted(random_folds(gauges, 10, 0).value_counts()) == [67] * 9 + [68]
    assert not random_folds(gauges, 10, 0).equals(random_folds(gauges, 10, 1))


@pytest.mark.parametrize("labels", [["01", "02", "10"], [1, 2, 10], [1.0, 2.0, 10.0]])
def test_labels_match_regions_with_or_without_leading_zeros(labels):
    folds = labelled_folds(pd.Series(labels, list("abc")), {"east": ["01", "2"], "west": ["10"]})
    assert folds.to_dict() == {"a": "east", "b": "east", "c": "west"}


@pytest.mark.parametrize(
    ("labels", "groups", "message"),
    [
        (["x", None], None, "no value at b"),
        (["x", "x"], None, "one region"),
        (["x", "y"], {"1": ["x"]}, "No region lists y"),
        (["x", "y"], {"1": ["x", "y"], "2": ["y"]}, "in both"),
    ],
)
def test_labels_that_make_no_partition_are_refused(labels, groups, message):
    with pytest.raises(InputError, match=message):
        labelled_folds(pd.Series(labels, list("ab")), groups)


def test_spatial_folds_find_separate_places_even_across_the_date_line():
    lon = np.array([-100, -101, 10, 11, 179.5, -179.9])
    positions = pd.DataFrame({"lat": 40.0, "lon": lon}, list("abcdef"))
    assert list(spatial_folds(positions, 3, 0)) == list("112233")
    with pytest.raises(InputError, match="7 folds of 6"):
        spatial_folds(positions, 7, 0)
