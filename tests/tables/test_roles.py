import numpy as np
import pandas as pd
import pytest

from demarcate.errors import DemarcateError
from demarcate.tables import read_dataset

RNG = np.random.default_rng(0)
A, B = RNG.normal(size=(2, 60)).round(4)
TWO, THREE, TEN = (np.arange(60) % count for count in (2, 3, 10))
WORDS = np.array(["p", "q"])[TWO]


def csv(header=True, **columns):
    return pd.DataFrame(columns).to_csv(index=False, header=header)


def labelled(*labels, a=None):
    return csv(a=A[: 2 * len(labels)] if a is None else a, kind=labels * 2)


@pytest.mark.parametrize(
    "columns",
    [
        {"a": A, "b": B, "it": TWO},
        {"it": THREE, "a": A, "b": B},
        {"a": A, "it": WORDS, "b": B},
        {"a": A, "flag": TWO, "it": WORDS},
        {"a": A, "it": TWO == 1},
        {"id": np.arange(60), "it": THREE, "a": A},
        {"a": TEN, "b": TEN[::-1], "c": TEN + 1, "it": TWO},
        {"a": A, "it": np.array(["none", "mild"])[TWO]},
        {"a": A, "it": np.array(["<=50K", ">50K"])[TWO]},
        {"a": A, "it": np.array(["5 mg", "10 mg"])[TWO]},
    ],
)
def test_a_plain_label_is_found(read, columns):
    assert read(csv(**columns)).label == "it"


@pytest.mark.parametrize("name", ["Class", "label", "species"])
def test_a_usual_name_decides(read, name):
    assert read(csv(site=WORDS, **{name: THREE}, a=A, flag=TWO)).label == name


@pytest.mark.parametrize(
    "columns",
    [
        {"first": THREE, "a": A, "last": TWO},
        {"first": WORDS, "a": A, "last": TWO},
        {"a": A, "first": WORDS, "last": WORDS[::-1]},
        {"a": A, "first": TWO, "last": THREE},
    ],
)
def test_a_doubtful_label_lists_the_candidates(read, columns):
    with pytest.raises(DemarcateError, match=r'"first" \(\d values\), "last" .*`label`'):
        read(csv(**columns))
    assert read(csv(**columns), label="LAST").label == read(csv(**columns), label="3").label


def test_a_table_without_a_label(read):
    with pytest.raises(DemarcateError, match="no_label=True"):
        read(csv(a=A, b=B))
    assert read(csv(a=A, b=B), require_label=False).y is None
    assert read(csv(a=A, b=TWO), no_label=True).features == ["a", "b"]


def test_columns_that_are_left_out_are_named(read):
    days = pd.date_range("2020-01-01", periods=60)
    text = csv(n=np.arange(60), day=days, who=[f"s{n}" for n in range(60)], a=A, e="", label=TWO)
    data = read(text)
    assert data.left_out_columns == {
        "n": "row numbers",
        "day": "dates",
        "who": "text that hardly repeats",
        "e": "empty",
    }
    assert '"who" (text that hardly repeats)' in data.notes[0]


def test_a_lone_feature_that_counts_up_is_kept(read):
    assert read(csv(hours=np.arange(60), passed=TWO)).features == ["hours"]


def test_chosen_features(read):
    text = csv(a=A, b=B, flag=TWO == 1, label=THREE)
    data = read(text, features=["flag", 1])
    assert data.X.to_dict("list") == {"flag": list(TWO), "a": list(A)}
    with pytest.raises(DemarcateError, match=r'no column "c".*"a", "b"'):
        read(text, features=["c"])
    with pytest.raises(DemarcateError, match="is the label"):
        read(text, label="label", features=["a", "label"])


def test_unnamed_features_keep_the_order_of_the_file(read):
    data = read(csv(header=False, a=A, b=B, c=-A, label=TWO), features=[3, 1])
    assert data.X.to_dict("list") == {"x1": list(A), "x2": list(-A)}


def test_groups_are_not_features(read):
    data = read(csv(a=A, batch=THREE, it=TWO), group="batch")
    assert (data.features, data.groups.tolist()) == (["a"], list(map(str, THREE)))


@pytest.mark.parametrize(
    ("labels", "expected"),
    [
        (("-1", "1"), [-1, 1]),
        (("−1", "1"), [-1, 1]),
        (("007", "010"), ["007", "010"]),
        (("+1", "-1"), ["+1", "-1"]),
        (("1", "1", "1.0", "2"), [1, 1, 1, 2]),
        (("1.000e+00", "0.000e+00"), ["1.0", "0.0"]),
        (("p", "", "q"), ["p", None, "q"]),
        (("1", "NA", "2"), [1, None, 2]),
        (("+", "-"), ["+", "-"]),
        (("None", " mild "), ["None", "mild"]),
    ],
)
def test_labels_come_back_as_typed(read, labels, expected):
    assert read(labelled(*labels), label="kind").y.tolist() == expected * 2


def test_na_among_text_labels_needs_an_option(read):
    text = labelled("EU", "NA", "AS")
    with pytest.raises(DemarcateError, match="na_label"):
        read(text)
    assert read(text, na_label="class").y[1] == "NA"
    assert read(text, na_label="gap").y[1] is None


def test_na_is_a_gap_where_the_features_use_it_so(read):
    data = read(labelled("cat", "NA", "dog", a=[1.5, 2.5, 3.5, "NA", 5.5, 6.5]))
    assert data.y.tolist() == ["cat", None, "dog", None, "dog"]
    assert (data.rows, data.left_out_rows, data.classes) == (6, 1, {"cat": 2, "dog": 2})


def test_labels_that_look_alike_are_pointed_out(read):
    assert '"cat", "Cat"' in read(labelled("cat", "Cat", "dog")).notes[0]


@pytest.mark.parametrize("row", [0, 40])
@pytest.mark.parametrize("header", [True, False])
def test_a_stray_word_is_reported_with_its_line(read, small_blocks, row, header):
    a = A.astype(object)
    a[row] = "oops"
    data = read(csv(header, a=a, b=B, kind=WORDS))
    np.testing.assert_array_equal(data.X.iloc[:, 0], np.where(np.arange(60) == row, np.nan, A))
    assert f"line {row + 1 + header}, is not a number" in data.notes[0]


def test_gaps_and_infinity_cost_no_rows(read, small_blocks):
    a = A.astype(object)
    a[[1, 30, 35, 40]] = ["?", "", "inf", "#DIV/0!"]
    data = read(csv(a=a, b=B, kind=WORDS))
    assert np.flatnonzero(data.X["a"].isna()).tolist() == [1, 30, 35, 40]
    assert data.notes == [
        'Infinite values in "a" are gaps: 1.',
        "Rows with gaps, which are used all the same: 4.",
    ]


@pytest.mark.parametrize(
    "a", [[f"{v} {'cm' if v > 0 else 'mm'}" for v in A], [f"x{v}" if v < -0.5 else v for v in A]]
)
def test_mixed_units_and_many_different_words_among_numbers_are_refused(read, a):
    with pytest.raises(DemarcateError, match=r"line \d+, is not a number"):
        read(csv(a=a, b=B, label=TWO))


def test_files_with_labels_are_joined_by_name():
    one, two = csv(a=A, b=B, kind="p").encode(), csv(kind="q", b=A, a=B).encode()
    data = read_dataset([("one.csv", one), ("two.csv", two)])
    assert (data.X["a"].tolist(), data.classes) == ([*A, *B], {"p": 60, "q": 60})
    with pytest.raises(DemarcateError, match=r"two\.csv: Its columns are"):
        read_dataset([("one.csv", one), ("two.csv", csv(a=A, c=B, kind="q").encode())])


@pytest.mark.parametrize("names", [("on.csv", "off.csv"), ("on/run.csv", "off/run.csv")])
def test_files_without_labels_are_a_class_each(names):
    data = read_dataset([(name, csv(a=A, b=B).encode()) for name in names])
    assert (data.label, data.y.tolist()) == ("file", ["on"] * 60 + ["off"] * 60)


def test_labelling_by_file_can_be_asked_for():
    files = [(name, csv(a=A, b=TWO).encode()) for name in ("0.csv", "1.csv")]
    data = read_dataset(files, label="file")
    assert (data.features, data.classes) == (["a", "b"], {0: 60, 1: 60})


def test_sums_beside_the_table_cost_no_rows(read):
    data = read("a,b,kind,,\n1.5,2,p,,mean\n2.5,3,q,,4.2\n" + "3.5,4,p,,\n4.5,5,q,,\n" * 3)
    assert (data.features, len(data.X)) == (["a", "b"], 8)
    assert "column 5" in data.left_out_columns


def test_row_names_saved_twice_are_no_feature(read):
    rows = "".join(f'"{n}",{n},{n % 7}.5,{n % 3}.5,{"pq"[n > 20]}\n' for n in range(1, 41))
    assert read('"","X","a","b","kind"\n' + rows).features == ["a", "b"]


def test_full_width_letters_look_alike(read):
    assert "look alike" in read("a,label\n1.5,oak\n2.5,\uff4f\uff41\uff4b\n").notes[-1]


STEPS = np.arange(60)
JITTER = RNG.uniform(-0.002, 0.002, 60)
NOT_FEATURES = {
    "a count from 1000": ("shot", STEPS + 1000),
    "a countdown": ("left", 600 - 10 * STEPS),
    "a clock": ("s", STEPS * 0.25),
    "a falling clock": ("remaining", 9 - STEPS * 0.1),
    "a rounded clock": ("s", (STEPS / 30).round(2)),
    "a clock rounded to whole numbers": ("ms", (STEPS * 1000 / 360).round()),
    "a clock with jitter": ("s", STEPS * 0.1 + JITTER),
    "a clock that lost a sample": ("s", np.delete(np.arange(61), 20) * 0.5),
    "a coarse clock": ("time", STEPS // 3),
    "a count that starts again": ("trial", STEPS % 20),
    "shuffled identifiers": ("subject_id", RNG.permutation(900)[:60]),
    "shuffled timestamps": ("timestamp", RNG.integers(1.6e9, 1.7e9, 60)),
    "an index saved twice": ("Unnamed: 0", RNG.permutation(60)),
}
FEATURES = {
    "nitric oxide": ("NO", RNG.permutation(900)[:60]),
    "an index that is measured": ("index", RNG.integers(0, 12, 60)),
    "a reaction time": ("time", RNG.exponential(size=60)),
    "sorted survival times": ("time", np.sort(RNG.exponential(size=60))),
    "a day of the month": ("date", RNG.integers(1, 32, 60)),
    "a sorted measurement": ("mass", np.sort(RNG.uniform(size=60))),
    "a sorted whole number": ("age", np.sort(RNG.integers(20, 50, 60))),
    "the fast axis of a grid": ("x", STEPS % 20 * 0.5),
    "the slow axis of a grid": ("x", STEPS // 3 * 0.5),
    "a curve": ("heat", np.sqrt(STEPS + 30)),
    "shuffled even steps": ("dose", RNG.permutation(60)),
}


@pytest.mark.parametrize(("name", "values"), NOT_FEATURES.values(), ids=NOT_FEATURES)
def test_counters_and_clocks_are_features_only_when_chosen(read, name, values):
    text = csv(a=A, **{name: values}, b=B, kind=WORDS)
    data = read(text)
    assert (data.features, list(data.left_out_columns)) == (["a", "b"], [name])
    assert "`features`" in " ".join(data.notes)
    assert read(text, features=[name]).X[name].tolist() == list(values)


@pytest.mark.parametrize(("name", "values"), FEATURES.values(), ids=FEATURES)
def test_measurements_that_resemble_counters_are_kept(read, name, values):
    assert read(csv(**{name: values}, a=A, kind=WORDS)).features == [name, "a"]


def test_a_few_even_steps_prove_nothing_without_a_name(read):
    text = csv(no=STEPS[:6], dose=STEPS[:6] * 5, a=A[:6], kind=WORDS[:6])
    assert read(text).features == ["dose", "a"]


def test_a_clock_may_start_again_in_each_file():
    files = [(name, csv(s=STEPS / 4, a=A, kind=WORDS).encode()) for name in "uv"]
    assert read_dataset(files).features == ["a"]


def test_a_class_that_loses_all_its_rows_is_named(read):
    data = read(csv(a=np.where(THREE == 2, np.nan, A), label=THREE))
    assert any('no feature in any row, and so are left out: "2"' in note for note in data.notes)


def days(*labels):
    return [(f"{n}/day.csv", csv(a=A, label=y).encode()) for n, y in enumerate(labels)]


def test_the_file_can_be_the_group():
    groups = read_dataset(days(TWO, TWO + 2), group="file").groups
    assert (groups.name, groups.tolist()) == ("file", ["0/day.csv"] * 60 + ["1/day.csv"] * 60)


@pytest.mark.parametrize("labels", [(TWO, TWO), (THREE, THREE, TWO), (0, 0, 1, 1)])
def test_files_are_groups_if_every_class_is_in_two(labels):
    data = read_dataset(days(*labels))
    assert (data.groups.name, data.groups.nunique()) == ("file", len(labels))
    assert "Each file is a group" in data.notes[-1]


def test_files_are_no_groups_if_one_alone_has_a_class_or_they_are_the_classes():
    data = read_dataset(days(THREE, TWO))
    assert data.groups is None
    assert 'only one has the class "2"' in data.notes[-1]
    assert read_dataset(days(TWO, TWO), label="file").groups is None


def test_the_last_column_is_among_many_guesses_for_the_label(read):
    rng = np.random.default_rng(0)
    with pytest.raises(DemarcateError, match=r'"q29" \(3 values\) and 18 more'):
        read(csv(**{f"q{n}": rng.integers(3, size=60) for n in range(30)}))


@pytest.mark.parametrize("count", [30, 1000])
def test_a_column_of_subjects_becomes_the_groups(read, count):
    rng = np.random.default_rng(0)
    subject = rng.permutation(3 * count) % count
    a, b = rng.normal(size=(2, count))[:, subject] + rng.normal(0, 0.5, (2, len(subject)))
    text = csv(who=[f"P{n}" for n in subject], a=a, b=b, label=subject % 2)
    for data in read(text), read(text, features=["a", "b"], drop_leaks=False):
        assert (data.features, data.group, data.groups.nunique()) == (["a", "b"], "who", count)
        assert "held-out groups" in data.notes[-1]
    if count == 30:
        assert read(text, features=["who", "a"]).groups is None
