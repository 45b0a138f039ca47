import gzip
import sys

import numpy as np
import pandas as pd
import pytest

from demarcate.datasets import write_blood_fcs
from demarcate.errors import DemarcateError
from demarcate.tables import read_batches, read_dataset, read_for_model

EVENTS = np.random.default_rng(0).integers(0, 1024, (40, 4)).astype(float)
CHANNELS = {"FSC-A": " ", "FL1-A": "CD4", "FL2-A": "CD8", "Time": "Time"}
SPILL = "2,FL1-A,FL2-A,1,0.2,0.1,1"


def fcs(events=EVENTS, channels=CHANNELS, version="3.1", dtype="<f4", overshoot=0, **keywords):
    """Return the bytes of an FCS file, put together without flowio."""
    data, kind = np.asarray(events).astype(dtype).tobytes(), np.dtype(dtype)
    start, end = 1024, 1024 + len(data) - 1 + overshoot
    pairs = {"BEGINDATA": start, "ENDDATA": end} if version != "2.0" else {}
    pairs |= {"BYTEORD": "4,3,2,1" if dtype[0] == ">" else "1,2,3,4", "MODE": "L", "NEXTDATA": 0}
    pairs |= {"DATATYPE": {"f4": "F", "f8": "D"}.get(dtype[1:], "I")}
    pairs |= {"PAR": len(channels), "TOT": len(events)}
    for n, (name, marker) in enumerate(channels.items(), 1):
        pairs |= {f"P{n}N": name, f"P{n}S": marker, f"P{n}B": 8 * kind.itemsize}
        pairs |= {f"P{n}R": 1024, f"P{n}E": "0,0"}
    text = "|" + "".join(f"${key}|{x}|" for key, x in (pairs | keywords).items() if x is not None)
    offsets = "".join(f"{at:8}" for at in (58, 57 + len(text), start, end, 0, 0))
    return f"FCS{version}    {offsets}{text}".ljust(start).encode() + data + b"0" * 8


def unlabelled(*contents, **options):
    sources = [(f"{at}.fcs", content) for at, content in enumerate(contents)]
    return read_dataset(sources, no_label=True, **options)


def compensated(X):
    found = X.attrs["compensation"]
    values = X[found["detectors"]].to_numpy() @ np.linalg.inv(found["matrix"])
    return pd.DataFrame(values, columns=found["detectors"])


@pytest.mark.parametrize("version", ["2.0", "3.0", "3.1"])
@pytest.mark.parametrize("dtype", ["<f4", ">f8", ">u2", "<u4"])
@pytest.mark.parametrize("overshoot", [0, 1])
def test_events_are_read_in_every_layout(version, dtype, overshoot):
    data = unlabelled(fcs(version=version, dtype=dtype, overshoot=overshoot))
    assert np.array_equal(data.X, EVENTS[:, :3])
    assert data.left_out_columns == {"Time": "time"}
    markers = {"FL1-A": "CD4", "FL2-A": "CD8"}
    assert data.X.attrs == {"markers": markers, "fluorescence": ["FL1-A", "FL2-A"], "range": 1024}


def test_values_are_scaled_and_not_compensated():
    content = fcs(dtype=">u2", P1G=4, P2E="4,1", TIMESTEP=0.01, SPILLOVER=SPILL)
    X = unlabelled(gzip.compress(content), features=list(CHANNELS)).X
    scatter, first, second, time = EVENTS.T
    assert np.allclose(X.T, [scatter / 4, 10 ** (first / 256), second, time / 100])
    expected = {"detectors": ["FL1-A", "FL2-A"], "matrix": [[1, 0.2], [0.1, 1]]}
    assert X.attrs["compensation"] == expected


def test_an_empty_value_does_not_hide_the_next_keyword():
    X = unlabelled(fcs(COM="", P1G=4, SRC="", OP="", SPILLOVER=SPILL)).X
    assert np.allclose(X["FSC-A"], EVENTS[:, 0] / 4)
    assert X.attrs["compensation"]["matrix"] == [[1, 0.2], [0.1, 1]]


def test_a_matrix_may_number_its_detectors():
    X = unlabelled(fcs(SPILL="2,3,2,1,0.2,0.1,1")).X
    assert X.attrs["compensation"]["detectors"] == ["FL2-A", "FL1-A"]


def test_a_matrix_of_absent_channels_and_further_data_sets_are_noted():
    data = unlabelled(fcs(SPILL="2,A,B,1,0.2,0.1,1", NEXTDATA=5000))
    assert "compensation" not in data.X.attrs
    assert "not used" in data.notes[0]
    assert "further data sets" in data.notes[1]


def test_a_channel_is_a_label_only_if_it_is_chosen():
    content = fcs(
        np.column_stack([EVENTS[:, :2], EVENTS[:, 2] % 2]), dict.fromkeys(["a", "b", "class"])
    )
    with pytest.raises(DemarcateError, match="`label_file`"):
        read_dataset(("a.fcs", content))
    assert read_dataset(("a.fcs", content), "class").classes.keys() == {0, 1}


def test_channels_answer_to_markers_and_bring_the_other_detectors(model):
    source = "a.fcs", fcs(SPILL=SPILL)
    data = read_dataset(source, features=["cd8", "FSC-A"], no_label=True)
    assert data.features == ["FL2-A", "FSC-A"]
    assert data.X.attrs["compensation_only"] == ["FL1-A"]
    expected = compensated(data.X)["FL2-A"]
    fitted = model(["CD8", "FSC-A"])
    whole = read_for_model(source, fitted, require_label=False).X
    for X in whole, next(read_batches(source, fitted)).X:
        assert list(X) == ["CD8", "FSC-A", "FL1-A"]
        assert np.allclose(compensated(X)["CD8"], expected)


def test_a_name_goes_before_a_marker_and_a_repeated_marker_names_nothing():
    content = fcs(channels={"a": "b", "b": "dump", "c": "dump", "d": None})
    assert unlabelled(content, features=["b"]).features == ["b"]
    with pytest.raises(DemarcateError, match=r'Several channels .*"c \(dump\)"'):
        unlabelled(content, features=["dump"])


def test_joined_files_are_each_compensated_as_by_their_own_matrix():
    first, second = fcs(SPILL=SPILL), fcs(SPILL="2,FL2-A,FL1-A,1,0.5,0.03,1")
    joined = unlabelled(first, second)
    expected = pd.concat([compensated(unlabelled(x).X) for x in (first, second)])
    assert np.allclose(compensated(joined.X), expected)
    assert "1.fcs: Its spillover matrix differs" in joined.notes[0]
    assert np.array_equal(unlabelled(first, first).X[40:], EVENTS[:, :3])


@pytest.mark.parametrize("step", [1, -1])
def test_files_with_and_without_a_matrix_are_not_joined(step):
    with pytest.raises(DemarcateError, match="one at a time"):
        unlabelled(*[fcs(SPILL=SPILL), fcs()][::step])


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"TOT": 41}, "damaged"),
        ({"PAR": 10**9}, "damaged"),
        ({"BEGINDATA": 1020, "ENDDATA": 1659}, "damaged"),
        ({"P2R": None}, r"lacks the keyword \$P2R"),
        ({"P2N": None}, "damaged"),
        ({"SPILL": "2,FL1-A,FL2-A,1,1,1,1"}, "matrix is not valid"),
        ({"SPILL": "2,FL1-A,FL2-A,1,nan,0,1"}, "matrix is not valid"),
        ({"SPILL": "2,FL1-A,FL2-A,1"}, "matrix is not valid"),
        ({"SPILL": "2,FL1-A,FL1-A,1,0,0,1"}, "twice"),
        ({"BYTEORD": "3,4,1,2"}, "unusual form"),
        ({"MODE": "U"}, "unusual form"),
        ({"DATATYPE": "A"}, "unusual form"),
        ({"version": "3.2"}, "FCS 3.2"),
        ({"events": EVENTS[:0]}, "no rows"),
    ],
)
def test_a_bad_file_gets_a_plain_error(keywords, message):
    with pytest.raises(DemarcateError, match=message):
        unlabelled(fcs(**keywords))


def test_a_file_is_refused_wherever_it_is_cut():
    content = fcs()[:-8]
    for size in [6, *range(10, len(content), 37), len(content) - 1]:
        with pytest.raises(DemarcateError, match="damaged or incomplete"):
            unlabelled(content[:size])


def test_the_extra_is_named_if_it_is_missing(monkeypatch):
    monkeypatch.setitem(sys.modules, "flowio", None)
    with pytest.raises(DemarcateError, match=r"\[cytometry\]"):
        unlabelled(fcs())


def test_the_simulated_sample_is_compensated_by_its_matrix(tmp_path):
    types = write_blood_fcs(tmp_path / "a.fcs", 2000, gains=[1, 2, 1, 0.5])
    X = read_dataset(tmp_path / "a.fcs", no_label=True).X
    assert X["PE-A"][types == "CD8 T"].median() > 3000
    assert abs(compensated(X)["PE-A"][types == "CD8 T"].median()) < 100
