"""The validation set is whole units, in proportion, and never takes a class from training."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sklearn_pairboot._boosting.cut import validation_mask

ROWS = np.arange(1000)


@pytest.mark.parametrize(("share", "expected"), [(0.1, [70, 20, 10]), (0.3, [210, 60, 30])])
def test_classes_are_held_out_in_proportion(share, expected):
    labels = np.repeat([0, 1, 2], [700, 200, 100])
    assert np.bincount(labels[validation_mask(ROWS, labels, None, share, 0)]).tolist() == expected


@pytest.mark.parametrize("seed", range(5))
def test_two_events_go_one_to_each_side(seed):
    labels = (ROWS < 2).astype(int)
    assert labels[validation_mask(ROWS, labels, None, 0.1, seed)].sum() == 1


def test_every_unit_has_the_same_chance():
    unit = np.repeat(np.arange(10), np.arange(1, 11))
    held = [validation_mask(unit, 0 * unit, None, 0.3, seed) for seed in range(500)]
    np.testing.assert_allclose(np.mean(held, axis=0), 0.3, atol=0.07)  # 3.4 standard errors


@given(
    st.lists(st.tuples(*[st.integers(0, most) for most in (7, 2, 2)]), max_size=30),
    st.floats(0.01, 0.99),
    st.integers(0, 99),
)
def test_units_stay_whole_and_every_class_is_trained_on(rows, share, seed):
    unit, labels, weight = np.array([(8, 0, 1), (9, 0, 1), *rows]).T
    is_held = validation_mask(unit, labels, weight, share, seed)
    assert not set(unit[is_held]) & set(unit[~is_held])
    assert set(labels[~is_held & (weight > 0)]) == set(labels[weight > 0])
    assert set(labels[~is_held]) == set(labels)
    assert all(weight[unit == held].any() for held in unit[is_held])
    assert is_held.any()
    np.testing.assert_array_equal(validation_mask(50 - unit, labels, weight, share, seed), is_held)


def test_a_class_without_weight_stays_in_training():
    labels = (ROWS == 0).astype(int)
    assert not validation_mask(ROWS // 2, labels, 1 - labels, 0.99, 0)[:2].any()


def test_too_few_units_are_refused():
    with pytest.raises(ValueError, match="none is left to validate on"):
        validation_mask(ROWS % 2, ROWS % 2, None, 0.1, 0)
