import gzip
import sys

import numpy as np
import pandas as pd
import pytest

from demarcate.data.projection import Projection
from demarcate.data.scales import Scale
from demarcate.datasets import write_blood_fcs
from demarcate.errors import DemarcateError
from demarcate.tables import read_batches, read_dataset, read_for_model

EVENTS = np.random.default_rng(0).integers(0, 1024, (40, 4)).astype(float)
CHANNELS = {"FSC-A": " ", "FL1-A": "CD4", "FL2-A": "CD8", "Time": "Time"}
SPILL = "2,FL1-A,FL2-A,1,0.2,0.1,1"


def fcs(
    events=EVENTS, channels=CHANNELS, version="3.1", dtype="<f4", overshoot=0, data=b"", **keywords
):
    """Return the bytes of an FCS file, put together without flowio."""
    data, kind = data or np.asarray(events).astype(dtype).tobytes(), np.dtype(dtype)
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


@pytest.mark.parametrize("version", ["2.0", "3.0", "3.1", "3.2"])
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


@pytest.mark.parametrize(
    ("keywords", "note"),
    [
        ({"SPILL": "2,A,B,1,0.2,0.1,1"}, "lacks"),
        ({"SPILLOVER": "2,FL1-A,FL2-A"}, "($SPILLOVER) is not used"),
        ({"SPILL": "2,FL1-A,FL2-A,1,1,1,1"}, "cannot be inverted"),
        ({"SPILL": "2,FL1-A,FL2-A,1,nan,0,1"}, "cannot be inverted"),
        ({"SPILL": "2,FL1-A,FL1-A,1,0,0,1"}, "twice"),
        ({"COMP": "2,1,-0.2,-0.1,1"}, "$COMP"),
        ({"P2G": "NA"}, "$P2G"),
        ({"P2G": -2}, "$P2G"),
    ],
)
def test_an_unusable_keyword_is_noted_and_the_events_are_read(keywords, note):
    data = unlabelled(fcs(**keywords))
    assert np.array_equal(data.X, EVENTS[:, :3]) and "compensation" not in data.X.attrs
    assert note in data.notes[0]


@pytest.mark.parametrize("value", [None, "", "NA", "-1"])
@pytest.mark.parametrize("keyword", ["P2R", "P2B", "P2E", "NEXTDATA", "BEGINSTEXT", "BEGINDATA"])
def test_a_keyword_that_is_not_needed_refuses_nothing(keyword, value):
    assert np.array_equal(unlabelled(fcs(**{keyword: value})).X, EVENTS[:, :3])


def test_a_file_needs_no_names_mode_total_or_offsets_in_its_header():
    content = fcs(P2N=None, P3N=None, P3S=None, MODE=None, TOT=None)
    X = unlabelled(content[:26] + b" " * 16 + content[42:]).X
    assert list(X) == ["FSC-A", "CD4", "P3"] and np.array_equal(X, EVENTS[:, :3])


def test_floats_are_linear_and_a_gain_is_for_linear_channels_only():
    keywords = {"P2E": "4,0", "P2G": 5, "P3G": "0,5"}
    assert np.allclose(unlabelled(fcs(**keywords)).X, EVENTS[:, :3] * [1, 1, 2])
    assert np.allclose(
        unlabelled(fcs(dtype="<u2", **keywords)).X["FL1-A"], 10 ** (EVENTS[:, 1] / 256)
    )


@pytest.mark.parametrize(("order", "spelt"), [("little", "1,2,3"), ("big", "4,3,2,1")])
def test_integers_of_any_width_lose_the_bits_beyond_their_range(order, spelt):
    sizes = [3, 2, 8, 3]
    rows = EVENTS.astype(int).tolist()
    data = b"".join(
        (x + 2048).to_bytes(n, order) for row in rows for x, n in zip(row, sizes, strict=True)
    )
    bits = {f"P{n}B": 8 * size for n, size in enumerate(sizes, 1)}
    content = fcs(dtype="<u2", data=data, BYTEORD=spelt, **bits)
    assert np.array_equal(unlabelled(content).X, EVENTS[:, :3])


def test_fcs_3_2_gives_each_channel_its_own_type():
    data = np.rec.fromarrays(EVENTS.T, formats="<f4,<f8,<u2,<u4").tobytes()
    types = {"P2DATATYPE": "D", "P3DATATYPE": "I", "P3B": 16, "P4DATATYPE": "I", "P4TYPE": "Time"}
    channels = dict.fromkeys(["a", "b", "c", "ticks"])
    content = fcs(channels=channels, version="3.2", data=data, TIMESTEP=0.5, **types)
    assert np.array_equal(unlabelled(content, features=[*channels]).X, EVENTS * [1, 1, 1, 0.5])
    assert unlabelled(content).left_out_columns == {"ticks": "time"}


@pytest.mark.parametrize(
    "keywords",
    [
        {"FIL": "c:||data||", "SPILL": SPILL},
        {"FIL": "c:|", "SPILL": SPILL},
        {"SPILL": "2,FL1-A,FL2-A,100,20,10,100"},
        {"SPILL": "2,2,3,1,000,0,200,0,100,1,000"},
    ],
)
def test_the_matrix_survives_delimiters_and_decimal_commas(keywords):
    X = unlabelled(fcs(P2S="a||b", **keywords)).X
    assert X.attrs["compensation"]["matrix"] == [[1, 0.2], [0.1, 1]]
    assert X.attrs["markers"]["FL1-A"] == "a|b"


@pytest.mark.parametrize("between", [{}, {"VENDOR": "x"}])
def test_a_path_that_ends_in_the_delimiter_puts_no_keyword_out_of_step(between):
    content = fcs(FIL="c:|", **between, SPILL=SPILL, P1G=4)
    X = unlabelled(content.replace(b"$VENDOR", b"VENDOR1").replace(b"$SPILL|", b"SPILL| ")).X
    assert X.attrs["compensation"]["matrix"] == [[1, 0.2], [0.1, 1]]
    assert np.array_equal(X["FSC-A"], EVENTS[:, 0] / 4)


def test_a_channel_that_rises_evenly_is_left_out_only_if_it_counts():
    events = np.column_stack([EVENTS[:, 0], np.linspace(5, 900, 40), np.arange(40)])
    data = unlabelled(fcs(events, dict.fromkeys(["a", "ramp", "event"])))
    assert data.left_out_columns == {"event": "row numbers"}


def test_the_supplemental_keywords_count_too():
    size, further = len(fcs()), f"|$P1G|2|$P2S|other|$SPILLOVER|{SPILL}|".encode()
    X = unlabelled(fcs(BEGINSTEXT=size, ENDSTEXT=size + len(further) - 1) + further).X
    assert np.array_equal(X["FSC-A"], EVENTS[:, 0] / 2) and "compensation" in X.attrs
    assert X.attrs["markers"]["FL1-A"] == "CD4"


def test_any_data_set_can_be_chosen():
    content = fcs(NEXTDATA=len(fcs())) + fcs(EVENTS[:9] + 1)
    assert "2 data sets" in unlabelled(content).notes[0]
    assert np.array_equal(unlabelled(content, sheet="2").X, EVENTS[:9, :3] + 1)
    with pytest.raises(DemarcateError, match="from 1 to 2"):
        unlabelled(content, sheet="3")
    assert np.array_equal(unlabelled(content[: len(fcs()) + 100]).X, EVENTS[:, :3])


@pytest.mark.parametrize(
    ("names", "keywords", "cofactor"),
    [
        (["FL1-A", "FL2-A", "Clock"], {"P1R": 2**18, "P2R": 2**18, "P3R": 2**32}, 150),
        (["Nd142Di", "Sm147Di", "Center"], {"P1R": 4000, "P2R": 700}, 5),
        (["CD3", "CD4", "CD8"], {"CYT": "DVSSCIENCES-CYTOF-6.7"}, 5),
    ],
)
def test_the_default_cofactor_is_that_of_the_instrument(names, keywords, cofactor):
    X = unlabelled(fcs(EVENTS[:, :3], dict.fromkeys(names), **keywords)).X
    assert Projection.of(list(X), X.attrs).axes[0].scale == Scale.arcsinh(cofactor)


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
        ({"TOT": 41}, r"damaged.*\$TOT"),
        ({"PAR": 10**9}, "limit"),
        ({"PAR": "four"}, r'\$PAR is "four"'),
        ({"BEGINDATA": 1020, "ENDDATA": 1659}, r"damaged.*\$BEGINDATA"),
        ({"dtype": "<u2", "P2E": "4,1", "P2R": None}, r"lacks the keyword \$P2R"),
        ({"dtype": "<u2", "P2E": "log"}, r'\$P2E is "log"'),
        ({"dtype": "<u2", "P2E": "4,-1"}, r'\$P2E is "4,-1"'),
        ({"dtype": "<u2", "P2B": 10}, r"unusual form: \$P2B"),
        ({"BYTEORD": "3,4,1,2"}, r"unusual form: \$BYTEORD"),
        ({"MODE": "U"}, r"unusual form: \$MODE"),
        ({"DATATYPE": "A"}, r"unusual form: \$DATATYPE"),
        ({"version": "4.0"}, "FCS 4.0"),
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


def test_the_extra_for_writing_is_named_if_it_is_missing(monkeypatch, tmp_path):
    monkeypatch.setitem(sys.modules, "flowio", None)
    with pytest.raises(DemarcateError, match=r"\[cytometry\]"):
        write_blood_fcs(tmp_path / "a.fcs")


def test_the_simulated_sample_is_compensated_by_its_matrix(tmp_path):
    types = write_blood_fcs(tmp_path / "a.fcs", 2000, gains=[1, 2, 1, 0.5])
    X = read_dataset(tmp_path / "a.fcs", no_label=True).X
    assert X["PE-A"][types == "CD8 T"].median() > 3000
    assert abs(compensated(X)["PE-A"][types == "CD8 T"].median()) < 100
