"""Which columns name subjects."""

import numpy as np
import pandas as pd
import pytest

from demarcate.data.subjects import find_subjects

RNG = np.random.default_rng(0)
SUBJECT = RNG.permutation(600) % 60
LABELS = RNG.integers(2, size=60)[SUBJECT]
NAMES = pd.Series([f"P{number}" for number in SUBJECT])


def test_the_coarsest_of_several_columns_gives_the_groups():
    visits = NAMES + np.where(np.arange(600) % 2, "a", "b")
    found = find_subjects([("visit", visits), ("who", NAMES)], LABELS)
    assert (found.column, found.identifiers) == ("who", ["visit", "who"])
    np.testing.assert_array_equal(found.groups, pd.factorize(SUBJECT)[0])


def test_a_few_wrong_labels_and_gaps_do_not_hide_subjects():
    labels = LABELS ^ (np.arange(600) < 12)
    assert find_subjects([("who", NAMES.mask(NAMES.index >= 595))], labels).groups.max() == 64


def test_numbers_without_a_telling_name_group_the_rows_and_stay_a_feature():
    assert find_subjects([("grams", pd.Series(3000 + SUBJECT))], LABELS).identifiers == []


@pytest.mark.parametrize("dtype", [int, str])
def test_a_measurement_that_decides_the_class_names_no_subjects(dtype):
    assert find_subjects([("age", pd.Series(SUBJECT).astype(dtype))], (SUBJECT > 30) * 1) is None


@pytest.mark.parametrize("prior", [0.005, 0.5])
def test_categories_that_span_the_classes_name_no_subjects(prior):
    assert find_subjects([("town", NAMES)], (RNG.random(600) < prior) * 1) is None
