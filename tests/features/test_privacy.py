import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from keras_sam.features.categories import CategoryCounts
from keras_sam.features.numeric_scaler import NumericScaler
from keras_sam.features.privacy import round_quantiles

SHARES = np.linspace(0, 1, 11)
NUMBERS = st.lists(st.floats(width=32, allow_nan=False, allow_infinity=False), min_size=1)


@given(NUMBERS | st.lists(st.integers(-9, 60), min_size=1))
def test_a_round_quantile_is_never_one_rows_value(numbers):
    values = np.array(numbers, np.float32)
    found = round_quantiles(values, SHARES)
    assert (np.diff(found) >= 0).all()
    assert not any(np.sum(values == each) == 1 for each in found.tolist())


def test_round_quantiles_are_near_the_true_ones():
    values = np.random.default_rng(0).lognormal(10, 1, 2000)
    below = (values < round_quantiles(values, SHARES)[:, None]).mean(axis=1)
    np.testing.assert_allclose(below, SHARES, atol=0.006)
    assert round_quantiles(np.repeat([0, 19.99], 10), [0, 1]).tolist() == [0, 19.99]


@pytest.mark.parametrize("scale", [True, False])
@pytest.mark.parametrize("rows", [1, 40])
def test_the_scaler_gives_back_no_rows_value(rows, scale):
    values = np.random.default_rng(0).normal(52_000, 900, rows).astype(np.float32)
    scaler = NumericScaler.fit(values[:, None], scale)
    scaled = scaler(values[:, None])["numeric"]
    assert np.abs(scaled - scaler.quantiles[0]).min() > 1e-4
    assert scaler.origin[0] not in values


@pytest.mark.parametrize("others", [[], [0.0] * 40, [np.nan] * 40])
def test_the_scaler_is_the_same_whatever_the_last_digits_of_two_lone_values(others):
    one, another = (
        NumericScaler.fit(np.array([*others, *pair], np.float32)[:, None], True)
        for pair in ([52_317, 81_140], [52_342, 81_166])
    )
    assert one == another
    assert np.ptp(one(np.array([[52_317], [81_140]]))["numeric"]) > 0


def test_a_category_needs_two_distinct_rows_or_a_crowd_in_a_column_of_few_values():
    def shared(cells, cells_of_new_rows):
        counts = CategoryCounts()
        counts.add(cells, cells_of_new_rows)
        return counts.shared()

    assert shared(["web", "Web", "Web", "Ada", "Ada"], ["web", "Web", "Ada"]) == {"Web": 3}
    assert shared(["web"] * 10, ["web"]) == {"web": 10}
    customers = [f"customer {n}" for n in range(30)]
    assert shared(customers * 10, customers) == {}
