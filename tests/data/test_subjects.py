"""Which columns name subjects."""

import numpy as np
import pandas as pd
import pytest

from demarcate.data.subjects import find_subjects

RNG = np.random.default_rng(0)
SUBJECT = RNG.permutation(600) % 60
LABELS = RNG.integers(2, size=60)[SUBJECT]
NAMES = pd.Series([f"P{number}" for number in SUBJECT])
NOISE = [(f"n{j}", pd.Series(RNG.normal(size=600) + 3 * LABELS)) for j in range(3)]
ALIKE = [(name, column + RNG.normal(size=60)[SUBJECT]) for name, column in NOISE]


def test_the_coarsest_of_several_columns_gives_the_groups():
    visits = NAMES + np.where(np.arange(600) % 2, "a", "b")
    found = find_subjects([("visit", visits), ("who", NAMES), *ALIKE], LABELS)
    assert (found.column, found.identifiers) == ("who", ["visit", "who"])
    np.testing.assert_array_equal(found.groups, pd.factorize(SUBJECT)[0])


def test_a_few_wrong_labels_do_not_hide_named_subjects():
    labels = LABELS ^ (np.arange(600) % 50 == 0)
    assert find_subjects([("patient_id", NAMES)], labels).groups.max() == 59


def test_a_row_with_a_gap_is_a_subject_of_its_own():
    assert find_subjects([("donor", NAMES.mask(NAMES.index >= 595))], LABELS).groups.max() == 64


def test_numbers_without_a_telling_name_group_the_rows_and_stay_a_feature():
    assert find_subjects([("grams", pd.Series(3000 + SUBJECT)), *ALIKE], LABELS).identifiers == []


@pytest.mark.parametrize("name", ["patient_id", "Subject", "donor", "userID"])
def test_a_name_is_evidence_of_subjects(name):
    assert find_subjects([(name, NAMES), *NOISE], LABELS).identifiers == [name]


@pytest.mark.parametrize("name", ["product", "error_id", "animal"])
@pytest.mark.parametrize("cells", [NAMES, pd.Series(SUBJECT)], ids=["text", "numbers"])
def test_keeping_to_one_class_is_no_evidence_of_subjects(name, cells):
    assert find_subjects([(name, cells), *NOISE], LABELS) is None


def test_a_list_price_and_a_clock_in_sorted_rows_are_no_evidence_of_subjects():
    table = pd.DataFrame({"product": NAMES, "price": np.sqrt(SUBJECT), "label": LABELS})
    table = table.sort_values("product").assign(clock=np.arange(600) / 7)
    labels = table.pop("label").to_numpy()
    assert find_subjects(table.items(), labels) is None


def test_values_that_are_few_or_span_classes_name_no_subjects_however_alike_their_rows():
    assert find_subjects([("product", NAMES), *ALIKE], LABELS ^ (np.arange(600) < 12)) is None
    code = SUBJECT % 10
    alike = NOISE[0][1] + 5 * code
    assert find_subjects([("error_id", pd.Series(code)), ("a", alike)], code % 2) is None


def test_a_kept_column_names_no_subjects_but_is_evidence_of_them():
    columns = [("who", NAMES), *ALIKE]
    assert find_subjects(columns, LABELS, keep=["who"]) is None
    assert find_subjects(columns, LABELS, keep=[name for name, _ in ALIKE]).column == "who"


@pytest.mark.parametrize("dtype", [int, str])
def test_a_measurement_that_decides_the_class_names_no_subjects(dtype):
    columns = [("age", pd.Series(SUBJECT).astype(dtype)), *ALIKE]
    assert find_subjects(columns, (SUBJECT > 30) * 1) is None


@pytest.mark.parametrize("prior", [0.005, 0.5])
def test_categories_that_span_the_classes_name_no_subjects(prior):
    assert find_subjects([("town", NAMES), *ALIKE], (RNG.random(600) < prior) * 1) is None
