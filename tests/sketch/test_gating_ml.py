"""Gating-ML 2.0: files as other programs write them, round trips, and refusals."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from demarcate.errors import DemarcateError
from demarcate.limits import MAX_XML_ATTRIBUTES, MAX_XML_BYTES, MAX_XML_ELEMENTS
from demarcate.sketch import And, Axis, Box, Compensation, Ellipse, Line, Not, Or, Sketch
from demarcate.sketch.gating_ml.standard import NAMESPACES

FIXTURES = Path(__file__).parents[1] / "fixtures"
XY = ("A", "B")
ROWS = pd.DataFrame(np.random.default_rng(0).integers(-20, 20, (2000, 3)), columns=[*XY, "C"])
SPILL = np.array([[1, 0.31], [0.17, 1]])


def document(body):
    spaces = zip("gtd", NAMESPACES.values(), strict=True)
    declared = " ".join(f'xmlns:{prefix}="{uri}"' for prefix, uri in spaces)
    return f"<g:Gating-ML {declared}>{body}</g:Gating-ML>"


def channels(*names):
    return "".join(f'<d:fcs-dimension d:name="{name}"/>' for name in names)


def rectangle(id, channel="A", ends='g:min="0"', more="", inside=""):
    dimension = f"<g:dimension {ends}>{channels(channel)}</g:dimension>"
    return f'<g:RectangleGate g:id="{id}" {more}>{inside}{dimension}</g:RectangleGate>'


@pytest.fixture
def load(tmp_path):
    def from_text(text, encoding="utf-8"):
        (tmp_path / "gates").write_text(text, encoding)
        return Sketch.load(tmp_path / "gates")

    return from_text


@pytest.fixture
def written(tmp_path):
    def text(sketch):
        sketch.save(tmp_path / "out.XML")
        return (tmp_path / "out.XML").read_text("utf-8")

    return text


def as_others_read(text):
    return re.sub("<demarcate>.*</demarcate>", "", text)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_quadrants_and_booleans_are_read_and_final_gates_become_labels(load, encoding):
    body = f"""{rectangle("top", "C")}
    <g:QuadrantGate g:id="quadrants" g:parent_id="top">
      <g:divider g:id="a">{channels("A")}<g:value>-5</g:value><g:value>5</g:value></g:divider>
      <g:divider g:id="b">{channels("B")}<g:value>0</g:value></g:divider>
      <g:Quadrant g:id="dim">
        <g:position g:divider_ref="a" g:location="0"/><g:position g:divider_ref="b" g:location="0"/>
      </g:Quadrant>
      <g:Quadrant g:id="low"><g:position g:divider_ref="a" g:location="-9"/></g:Quadrant>
    </g:QuadrantGate>
    <g:BooleanGate g:id="neither"><g:and>
      <g:gateReference g:ref="top" g:use-as-complement="true"/><g:gateReference g:ref="right"/>
    </g:and></g:BooleanGate>{rectangle("right")}"""
    sketch = load(document(body), encoding)
    A, B, C = ROWS.T.to_numpy()
    held = [(C >= 0) & (A >= -5) & (A < 5) & (B >= 0), (C >= 0) & (A < -5), (C < 0) & (A >= 0)]
    expected = np.select(held, ["dim", "low", "neither"], "ungated")
    assert sketch.predict(ROWS).tolist() == expected.tolist()


@pytest.mark.parametrize("inverted", [False, True])
@pytest.mark.parametrize("spectra", [SPILL, np.array([[1, 0.31, 0.23], [0.17, 1, 0.59]])])
def test_a_spectrum_matrix_is_applied(load, spectra, inverted):
    detectors = list(ROWS)[: spectra.shape[1]]
    rows = "".join(
        "<t:spectrum>" + "".join(f'<t:coefficient t:value="{x}"/>' for x in row) + "</t:spectrum>"
        for row in (np.linalg.pinv(spectra) if inverted else spectra)
    )
    body = f"""<t:spectrumMatrix t:id="m" t:matrix-inverted-already="{int(inverted)}">
      <t:fluorochromes>{channels("green", "red")}</t:fluorochromes>
      <t:detectors>{channels(*detectors)}</t:detectors>{rows}</t:spectrumMatrix>"""
    sketch = load(document(body + rectangle("g", "red", 'g:compensation-ref="m" g:min="1"')))
    expected = np.linalg.lstsq(spectra.T, ROWS[detectors].T)[0][1]
    assert sketch.positions(ROWS)["red"].to_numpy() == pytest.approx(expected)


def test_a_bounded_ratio_on_a_bounded_scale(load):
    body = f"""
    <t:transformation t:id="r" t:boundMax="4">
      <t:fratio t:A="2" t:B="1" t:C="-30">{channels(*XY)}</t:fratio></t:transformation>
    <t:transformation t:id="s" t:boundMin="0.1"><t:flin t:T="9" t:A="1"/></t:transformation>
    <g:RectangleGate g:id="g"><g:dimension g:transformation-ref="s" g:min="0.2">
      <d:new-dimension d:transformation-ref="r"/></g:dimension></g:RectangleGate>"""
    X = ROWS * [5, 1, 1]
    expected = np.maximum((np.minimum(2 * (X.A - 1) / (X.B + 30), 4) + 1) / 10, 0.1)
    assert load(document(body)).positions(X)["r"].tolist() == pytest.approx(expected.tolist())


def test_the_habits_of_flowjo_and_cytobank(load):
    shown = "<d:custom_info><cytobank><name>T cells</name></cytobank></d:custom_info>"
    body = rectangle("1", "Comp-A", 'g:min="0.01"', inside=shown)
    body += rectangle("2", "B", more='eventsInside="0" g:parent_id="1"')
    X = ROWS.copy()
    X.attrs["compensation"] = {"detectors": XY, "matrix": SPILL.tolist()}
    members = load(document(body)).members(X)
    positive = np.linalg.solve(SPILL.T, ROWS[list(XY)].T)[0] >= 0.01
    assert members["T cells"].tolist() == positive.tolist()
    assert members["2"].tolist() == (positive & (ROWS.B < 0)).tolist()


def test_flowjos_ids_give_way_to_the_channels(load):
    body = rectangle("ID51", "Comp-A", more='eventsInside="1"')
    body += rectangle("ID7", "B", more='eventsInside="1" g:parent_id="ID51"')
    child = load(document(body)).shapes[1]
    assert (child.name, child.within) == ("gate 2 (B)", "gate 1 (A)")


def noted(**entries):
    inside = "".join(f"<{key}>{value}</{key}>" for key, value in entries.items())
    return f"<d:custom_info><cytobank>{inside}</cytobank></d:custom_info>"


def population(name, *gates):
    references = "".join(
        f'<g:gateReference g:ref="{x.lstrip("-")}" g:use-as-complement="{x[0] == "-"}"/>'
        for x in gates
    )
    inside = f"{noted(name=name)}<g:and>{references}</g:and>"
    return f'<g:BooleanGate g:id="set_{name}">{inside}</g:BooleanGate>'


def test_cytobanks_populations_are_a_tree_and_its_tailored_gates_belong_to_files(load, written):
    def quadrants(id, cut, file=""):
        return f"""<g:QuadrantGate g:id="{id}">{noted(gate_id=3, fcs_file_filename=file)}
        <g:divider g:id="d">{channels("C")}<g:value>{cut}</g:value></g:divider>
        <g:Quadrant g:id="{id}0"><g:position g:divider_ref="d" g:location="-99"/></g:Quadrant>
        <g:Quadrant g:id="{id}1"><g:position g:divider_ref="d" g:location="99"/></g:Quadrant>
        </g:QuadrantGate>"""

    tailored = noted(name="T", gate_id=1, fcs_file_filename="d2.fcs")
    body = rectangle("own", "A", 'g:min="5"', inside=tailored)
    body += rectangle("a", "A", inside=noted(name="T", gate_id=1))
    body += rectangle("b", "B", inside=noted(name="bright", gate_id=2))
    body += quadrants("q", 0) + quadrants("r", 7, "d2.fcs")
    body += population("helper", "b", "a") + population("T", "a", "a")
    body += population("dim", "a", "-b") + population("deep", "a", "b", "q1", "-q0")
    sketch = load(document(body))
    for gates, a, c in (sketch.for_sample("d1.fcs"), 0, 0), (sketch.for_sample("x/D2.fcs"), 5, 7):
        members, helper = gates.members(ROWS), (a <= ROWS.A) & (ROWS.B >= 0)
        assert members["helper"].equals(helper)
        assert members["dim"].equals((a <= ROWS.A) & ~helper)
        assert members["deep"].equals(helper & (c <= ROWS.C))
        assert [gates.named[x].within for x in ("T", "helper", "dim")] == [None, "T", "T"]
        assert gates.labels == ["dim", "deep", "ungated"]
    assert load(written(sketch)) == sketch


@pytest.mark.parametrize("name", ["sketch.json", "sketch-2.json", "sketch-3.json"])
def test_the_fixtures_come_back_unchanged(load, written, name):
    sketch = Sketch.load(FIXTURES / name)
    assert load(written(sketch)) == sketch


def test_other_programs_see_the_same_members(load, written):
    ways = [(x, y) for x in (-3, 0, 2) for y in (-1, 0, 5) if x or y]
    shapes = [
        Line(1, XY, [(1, 2), (1 + x, 2 + y)], name=f"line{n}") for n, (x, y) in enumerate(ways)
    ]
    shapes += [
        Ellipse(2.5, XY, (0.5, 1), (15.1, 4.1), 30, name="tilted", locked=True),
        Ellipse("thin", XY, (0.5, 0), (15, 1e-9), 45, name="needle"),
        Not(None, ["line0", "tilted"], "line1", name="none"),
        And(None, "tilted", name="same", within="line2"),
        Or(None, negated="tilted", name="opposite"),
        Box(None, ["unmixed"], [0.01], name="box"),
    ]
    sketch = Sketch(shapes, axes=[Axis("unmixed", "A", compensation=Compensation(XY, SPILL))])
    assert load(written(sketch)) == sketch
    foreign = load(as_others_read(written(sketch)))
    assert not any(isinstance(shape, Line | Ellipse) for shape in foreign.shapes)
    assert foreign.members(ROWS).equals(sketch.members(ROWS))


def test_any_text_survives_as_names_and_labels(load, written):
    names = ["CD4+ <&\"'> ]]>", "CD4+ \x01", "1", "root", "细胞", "胞细"]
    sketch = Sketch([Box(name, ["<A & B>\n"], [0], name=name) for name in names], names[0])
    text = written(sketch)
    assert load(text) == sketch
    assert len(set(re.findall(r'gating:id="([A-Za-z_][\w.-]*)"', text, re.ASCII))) == len(names)


def test_an_edit_in_another_program_outweighs_the_original(load, written):
    sketch = Sketch(
        [Line("up", ["A", "log"], [(0, 7), (1, 7)])], 0, [Axis("log", "B", scale="log")]
    )
    text = written(sketch).replace('min="7.0"', 'min="1.0"').replace('M="1.0"', 'M="2.0"')
    edited = load(text)
    assert (edited.shapes[0].low, edited.feature_axes[0].scale.M) == ((1,), 2)
    assert edited.labels == ["up", 0]


ENTITY = '<!DOCTYPE a [<!ENTITY e "x">]>'
INCLUDE = '<include xmlns="http://www.w3.org/2001/XInclude" href="more.xml"/>'
VERTEX = '<g:vertex><g:coordinate d:value="0"/><g:coordinate d:value="0"/></g:vertex>'
PLANE = "".join(f"<g:dimension>{channels(name)}</g:dimension>" for name in XY)
REFUSED = {
    "DOCTYPE, which": ENTITY + document(rectangle("&e;")),
    "needs none": '<!DOCTYPE a SYSTEM "gates.dtd">' + document(rectangle("a")),
    '"include" is not': document(rectangle("a") + INCLUDE),
    "not valid XML": document(rectangle("a"))[:-9],
    "unknown encoding": '<?xml version="1.0" encoding="x"?><a/>',
    "not Gating-ML 2.0": "<Experiment/>",
    "no gates": document(""),
    "200 levels": document("<a>" * 5000),
    "4,000,000 attributes": document("=" * MAX_XML_ATTRIBUTES),
    "1,500,000 elements": document("<a/>" * MAX_XML_ELEMENTS),
    "2,001 gates": document("".join(rectangle(f"g{n}") for n in range(2001))),
    "2,001 vertices": document(f'<g:PolygonGate g:id="p">{PLANE}{VERTEX * 2001}</g:PolygonGate>'),
    "Two gates have the id": document(rectangle("a") * 2),
    "cycle": document(rectangle("a", more='g:parent_id="a"')),
    'gate "a": There is no gate': document(rectangle("a", more='g:parent_id="b"')),
    "no <spectrumMatrix>": document(rectangle("a", ends='g:compensation-ref="m"')),
    '"NaN" is not a number': document(rectangle("a", ends='g:min="NaN"')),
    "needs one <covarianceMatrix>": document(
        f'<g:EllipsoidGate g:id="e">{PLANE}</g:EllipsoidGate>'
    ),
}


@pytest.mark.parametrize("message", REFUSED)
def test_bad_files_are_refused(load, message):
    with pytest.raises(DemarcateError, match=f"gates: .*{message}"):
        load(REFUSED[message])


def test_a_huge_file_is_refused(load):
    with pytest.raises(DemarcateError, match="100 MiB"):
        load(document(" " * MAX_XML_BYTES))


def test_a_damaged_file_is_refused_cleanly_or_still_works(load, written):
    text, rng = written(Sketch.load(FIXTURES / "sketch-2.json")), np.random.default_rng(0)
    parts = list(re.finditer(r'<[^<>]*/>| [\w:-]+="[^"]*"|(?<==")[^"]*|(?<=: )[^,{}\[\]]+', text))
    refused = 0
    for at in rng.choice(len(parts), 300):
        start, end = parts[at].span()
        try:
            sketch = load(text[:start] + rng.choice(["", "0", "-1", "1e999", "[]"]) + text[end:])
        except DemarcateError:
            refused += 1
        else:
            assert Sketch.from_dict(sketch.to_dict()) == sketch
    assert 100 < refused < 300
