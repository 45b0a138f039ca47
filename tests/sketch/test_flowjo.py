"""FlowJo workspaces: as FlowJo writes them, round trips, and refusals."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from matplotlib.path import Path

from demarcate import MixtureClassifier
from demarcate.errors import DemarcateError, DemarcateWarning
from demarcate.sketch import (
    And,
    Axis,
    Box,
    Compensation,
    Ellipse,
    Line,
    Not,
    Or,
    Polygon,
    Sample,
    Scale,
    Sketch,
)

SPILL = np.array([[1, 0.3], [0.1, 1]])
TRUE = 100 * np.sinh(np.random.default_rng(0).normal(2, 2.5, (3000, 2)))
X = pd.DataFrame(TRUE @ SPILL, columns=["A", "B/1"]).assign(Time=np.linspace(0, 30, 3000))
X.attrs["compensation"] = {"detectors": ["A", "B/1"], "matrix": SPILL.tolist()}
BOTH = "Comp-A", "Comp-B_1"
TRIANGLE = np.array([(20, 20), (30000, 100), (300, 9000)])
SCALES = {
    'biex maxRange="262144" neg="0" width="-100" pos="4.5"': Scale("biex", W=1, M=4.5),
    'logicle T="262144" W="1" M="4.5" A="0"': Scale("logicle", W=1),
    'fasinh T="262144" M="3" A="1" W="-10"': Scale("arcsinh", T=262144, M=3, A=1),
    'log offset="3" decades="5"': Scale("log"),
    'linear minRange="0" maxRange="262144" gain="1"': Scale(),
}
BIEX, _, _, LOG, LINEAR = SCALES


def dimension(name, ends=""):
    return f'<g:dimension {ends}><d:fcs-dimension d:name="{name}"/></g:dimension>'


def vertices(points):
    pair = '<g:vertex><g:coordinate d:value="{}"/><g:coordinate d:value="{}"/></g:vertex>'
    return "".join(pair.format(*point) for point in points)


def population(name, content, kind="RectangleGate", below="", inside=1):
    gate = f'<Gate><g:{kind} eventsInside="{inside}">{content}</g:{kind}></Gate>'
    return f'<Population name="{name}">{gate}<Subpopulations>{below}</Subpopulations></Population>'


def above(name, channel, value, **more):
    return population(name, dimension(channel, f'g:min="{value}"'), **more)


def boolean(kind, name, *paths):
    dependents = "".join(f'<Dependent name="{path}"/>' for path in paths)
    return f'<{kind}Node name="{name}"><Dependents>{dependents}</Dependents></{kind}Node>'


def sample(tree, scale=BIEX, name="a.fcs", folder="day 1", matrix="edited", keywords=(), number=1):
    rows = "".join(
        f'<t:spillover d:parameter="{row}"><t:coefficient d:parameter="A" t:value="{a}"/>'
        f'<t:coefficient d:parameter="B_1" t:value="{b}"/></t:spillover>'
        for row, (a, b) in zip(["A", "B_1"], SPILL, strict=True)
    )
    scales = [*((scale, x) for x in BOTH), ('linear minRange="1" maxRange="9" gain="0.02"', "Time")]
    transforms = "".join(
        f'<t:{own}><d:parameter d:name="{x}"/></t:{own.split()[0]}>' for own, x in scales
    )
    known = {"$P1N": "A", "$P2N": "B/1", "$P3N": "Time", "$TIMESTEP": 0.01, **dict(keywords)}
    pairs = "".join(f'<Keyword name="{key}" value="{x}"/>' for key, x in known.items())
    return f"""<Sample><DataSet uri="file:/C:/{folder.replace(" ", "%20")}/{name}"/>
    <t:spilloverMatrix prefix="Comp-" suffix="" name="{matrix}">{rows}</t:spilloverMatrix>
    <Transformations>{transforms}</Transformations><Keywords>{pairs}</Keywords>
    <SampleNode name="{name}" sampleID="{number}"><Subpopulations>
    <Statistic name="Count"/>{tree}</Subpopulations></SampleNode></Sample>"""


def workspace(*samples):
    members = '<Group><SampleRefs><SampleRef sampleID="2"/></SampleRefs></Group>'
    groups = "".join(
        f'<GroupNode name="{x}">{members}</GroupNode>' for x in ("All Samples", "stim")
    )
    listed = f"<SampleList>{''.join(samples)}</SampleList>"
    return f"<Workspace><Groups>{groups}</Groups>{listed}</Workspace>"


def load(*samples):
    return Sketch.from_bytes(workspace(*samples).encode(), "study.wsp")


@pytest.fixture
def saved(tmp_path):
    def again(sketch):
        sketch.save(tmp_path / "out.wsp")
        return Sketch.load(tmp_path / "out.wsp")

    return again


@pytest.mark.parametrize("scale", SCALES)
def test_a_polygons_edges_are_straight_on_the_samples_scales(scale, saved):
    gate = "".join(map(dimension, BOTH)) + vertices(TRIANGLE)
    sketch = load(sample(population("p", gate, "PolygonGate"), scale))
    forward = SCALES[scale].forward
    expected = Path(forward(TRIANGLE)).contains_points(forward(TRUE))
    for gates in sketch, saved(sketch):
        assert gates.members(X)["p"].tolist() == expected.tolist()
        assert gates.feature_axes[0].scale.kind == SCALES[scale].kind


@pytest.mark.parametrize(("scale", "edge"), [(BIEX, -2000), (LOG, 3), (LOG, -7), (LINEAR, 0)])
def test_a_gate_at_the_edge_of_the_plot_holds_the_events_beyond_it(scale, edge, saved):
    sketch = load(sample(population("low", dimension("Comp-A", f'min="{edge}" max="50"')), scale))
    for gates in sketch, saved(sketch):
        assert gates.members(X)["low"].tolist() == (TRUE[:, 0] < 50).tolist()


def test_an_ellipse_lies_on_the_plot(saved):
    foci, ends = [(88, 98), (136, 162)], [(82, 90), (142, 170), (136, 112), (88, 148)]
    gate = "".join(map(dimension, BOTH))
    gate += f"<g:foci>{vertices(foci)}</g:foci><g:edge>{vertices(ends)}</g:edge>"
    sketch = load(sample(population("e", gate, "EllipsoidGate")))
    places = 256 * SCALES[BIEX].forward(TRUE)
    expected = sum(np.hypot(*(places - focus).T) for focus in foci) <= 100
    assert sketch.members(X)["e"].tolist() == expected.tolist()
    assert np.sum(saved(sketch).members(X)["e"] != expected) <= 2 < expected.sum()


def test_repeated_names_booleans_and_outsides(saved):
    tree = above("T", "Comp-A", 500, below=above("on", "Comp-B_1", 900))
    tree += above("rest", "Comp-A", 500, below=above("on", "Comp-B_1", 90), inside=0)
    tree += boolean("Or", "any", "T/on", "rest/on") + boolean("Not", "off", "T/on")
    tree += boolean("And", "both", "any", "off")
    sketch, (a, b) = load(sample(tree)), TRUE.T
    first, second = (a >= 500) & (b >= 900), (a < 500) & (b >= 90)
    expected = {
        "T/on": first,
        "rest/on": second,
        "any": first | second,
        "off": ~first,
        "both": second,
    }
    for gates in sketch, saved(sketch):
        assert gates.members(X)[list(expected)].equals(pd.DataFrame(expected))


@pytest.mark.parametrize("gain", ["2.5", "2,5"])
def test_flowjos_values_have_its_time_step_and_no_gain(gain, saved):
    tree = above("late", "Time", 20) + above("T", "Comp-A", 500)
    sketch = load(sample(tree, keywords={"$P1G": gain}))
    for gates in sketch, saved(sketch):
        members = gates.members(X.assign(A=X.A / 2.5))
        assert members["late"].equals(X.Time >= 10)
        assert members["T"].tolist() == (TRUE[:, 0] >= 500).tolist()


def test_each_file_gets_its_own_gates_and_other_files_the_common_ones(saved, tmp_path):
    usual, own = above("T", "Comp-A", 500), above("T", "Comp-A", 90)
    sketch = load(
        sample(own, folder="day 2", number=2),
        sample(usual, matrix="Acquisition-defined"),
        sample(usual, name="b.fcs"),
        sample("", name="beads.fcs"),
    )
    assert sketch.axes[0].compensation == "file"
    for gates in sketch, saved(sketch):
        assert [x.groups for x in gates.samples] == [("stim",), (), ()]
        for file, cut in {"day 1/a.fcs": 500, "x/Day 2/A.FCS": 90, "new.fcs": 500}.items():
            assert gates.for_sample(file).members(X)["T"].sum() == np.sum(TRUE[:, 0] >= cut)
    with pytest.raises(DemarcateError, match="Several samples"):
        sketch.for_sample("a.fcs")
    labelled = sketch.with_labels({"T": "cell"}, "other")
    assert labelled.for_sample("b.fcs").labels == ["cell", "other"]
    sketch.save(tmp_path / "study.json")
    assert Sketch.load(tmp_path / "study.json") == sketch


def test_a_models_file_holds_nothing_of_the_samples(tmp_path):
    sketch = load(sample(above("T", "Comp-A", 500), keywords={"$SRC": "a patient"}))
    MixtureClassifier(1, init=sketch).fit(X[:300], None).save(tmp_path / "model.json")
    assert "a patient" not in (tmp_path / "model.json").read_text()


def test_a_sketch_of_ours_holds_the_same_events_in_flowjo(saved):
    matrix = Compensation(["A", "B/1"], SPILL, ["first", "second"])
    axes = [
        Axis("a", "first", scale=Scale.arcsinh(150), compensation=matrix),
        Axis("b", "second", scale="hyperlog", compensation=matrix),
        Axis("log a", "first", scale="log", compensation=matrix),
    ]
    shapes = [
        Polygon(None, ("a", "b"), [(-1, 0.1), (6, 0.3), (2, 0.8)], name="live/dead <&>"),
        Ellipse(None, ("a", "b"), (2, 0.5), (2, 0.2), 3, name="round", within="live/dead <&>"),
        Box(None, ["log a"], [2], [7], name="bright"),
        Line(None, ("Time", "A"), [(9, 0), (9, 1)], name="early"),
        Not(None, ["round", "bright"], name="neither"),
        Or(None, "early", "bright", name="either", within="neither"),
        And(None, "early", name="same"),
    ]
    sketch = Sketch(shapes, axes=axes)
    for given in sketch, replace(sketch, samples=[Sample("a.fcs", sketch)]):
        again = saved(given)
        assert len(again.samples) == len(given.samples)
        found = again.members(X.rename(columns={"B/1": "B_1"})).rename(
            columns=lambda x: x.replace("⁄", "/")
        )
        assert (found[list(sketch.named)] != sketch.members(X)).sum().max() <= 3


@pytest.mark.parametrize("scale", [Scale("logicle", T=1e4), Scale.arcsinh(5), Scale()])
def test_a_written_plot_ends_clear_of_the_gates(scale, saved):
    corners = scale.forward([(-200, -200), (3e4, -200), (3e4, 3e4)])
    axes = [Axis(name, scale=scale) for name in ("A", "B")]
    sketch, rows = (
        Sketch([Polygon(1, ("A", "B"), corners, name="p")], axes=axes),
        X.assign(B=TRUE[:, 1]),
    )
    assert saved(sketch).members(rows).equals(sketch.members(rows))


def test_gating_ml_takes_a_biex_as_the_nearest_logicle(tmp_path):
    gates = load(sample(above("T", "Comp-A", 500))).without_samples()
    gates.save(tmp_path / "gates.xml")
    text = re.sub("<demarcate>.*</demarcate>", "", (tmp_path / "gates.xml").read_text())
    foreign = Sketch.from_bytes(text.encode(), "gates.xml")
    assert foreign.axes[0].scale.kind == "logicle"
    assert abs(foreign.positions(X).to_numpy() - gates.positions(X).to_numpy()).max() < 2e-4


@pytest.mark.parametrize(
    ("shape", "axes"),
    [
        (Box(1, ["A", "B", "C"], [0, 0, 0]), []),
        (Line(1, ["A", "B"], [(0, 0), (1, 1)]), []),
        (Box(1, ["r"], [0]), [Axis("r", "A", over="B")]),
    ],
)
def test_what_flowjo_lacks_is_refused(shape, axes, saved):
    with pytest.raises(DemarcateError, match=r"FlowJo has no .* JSON"):
        saved(Sketch([shape], axes=axes))


def test_a_gate_that_cannot_be_read_costs_only_the_populations_that_need_it():
    curly = above("q", "A", 1, kind="CurlyQuad", below=above("in q", "A", 1, inside=0))
    tree = boolean("Not", "last", "T/not q") + above("island", "UMAP_1", 1)
    tree += above("T", "Comp-A", 500, below=curly + boolean("Not", "not q", "T/q"))
    derived = '<DerivedParameters><DerivedParameter name="UMAP_1"/></DerivedParameters>'
    with pytest.warns(DemarcateWarning) as caught:
        sketch = load(*[sample(tree).replace("<Keywords>", derived + "<Keywords>")] * 2)
    assert sketch.count(X)["rows"].to_dict() == {"T": np.sum(TRUE[:, 0] >= 500)}
    island, quadrant, others = (str(warning.message) for warning in caught)
    assert '"island"' in island and "CurlyQuad" in quadrant and '"not q", "last"' in others


REFUSED = {
    "None of its samples": workspace(sample("")),
    "DOCTYPE": '<!DOCTYPE a [<!ENTITY e "x">]>' + workspace(sample(above("&e;", "A", 1))),
    'sample "a.fcs": population "q": .*"CurlyQuad"': workspace(
        sample(above("q", "A", 1, kind="CurlyQuad"))
    ),
    '"miltenyi" is not known': workspace(sample(above("T", "Comp-A", 1), "miltenyi")),
    'needs "gone"': workspace(sample(boolean("Not", "n", "gone"))),
    "cycle": workspace(sample(boolean("Not", "n", "n"))),
    "2,001 vertices": workspace(sample("".join(above(n, "A", 1) for n in range(2001)))),
}


@pytest.mark.parametrize("message", REFUSED)
def test_bad_workspaces_are_refused(message):
    with pytest.raises(DemarcateError, match=f"study.wsp: .*{message}"):
        Sketch.from_bytes(REFUSED[message].encode(), "study.wsp")


@pytest.mark.filterwarnings("ignore:Not read")
def test_a_damaged_workspace_is_refused_cleanly_or_still_works(saved):
    gate = "".join(map(dimension, BOTH)) + vertices(TRIANGLE)
    tree = population("p", gate, "PolygonGate", above("late", "Time", 20))
    text, rng = workspace(sample(tree), sample(tree, LOG)), np.random.default_rng(0)
    parts = list(re.finditer(r'<[^<>]*/>| [\w:]+="[^"]*"|(?<==")[^"]*', text))
    refused = 0
    for at in rng.choice(len(parts), 150):
        start, end = parts[at].span()
        damaged = text[:start] + rng.choice(["", "0", "-1", "1e999"]) + text[end:]
        try:
            assert saved(Sketch.from_bytes(damaged.encode(), "study.wsp")).shapes
        except DemarcateError:
            refused += 1
    assert 30 < refused < 140
