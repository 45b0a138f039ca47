import os
import shutil
import sqlite3
import subprocess

import cv2
import numpy as np
import onnxruntime
import pandas as pd
import pytest

from demarcate import DemarcateError, Sketch
from demarcate.data.axes import FILE
from demarcate.export import export_c, to_c, to_onnx
from demarcate.sketch import And, Axis, Box, Line, Polygon, Scale
from demarcate.storage import RULES, SKETCH

XY = ("x", "y")


def in_sqlite(sketch, table):
    with sqlite3.connect(":memory:") as database:
        table.to_sql("rows", database, index=False)
        return [label for (label,) in database.execute(f"SELECT {sketch.rules('sql')} FROM rows")]


def in_python(sketch, table):
    names = {}
    exec(sketch.rules("python"), names)
    return [names["classify"](row) for row in table.to_dict("records")]


def as_numbers(sketch, table):
    codes = {name: {x: n for n, x in enumerate(own)} for name, own in sketch.categories.items()}
    coded = table.assign(**{name: table[name].map(own) for name, own in codes.items()})
    return np.ascontiguousarray(coded[sketch.columns()].to_numpy(float))


def positions_in(probabilities):
    return np.where(np.isnan(probabilities[:, 0]), -1, probabilities.argmax(axis=1))


@pytest.mark.parametrize("run", [in_sqlite, in_python])
def test_sql_and_python_give_the_sketchs_answers(random_sketches, table, run):
    for sketch in random_sketches:
        assert run(sketch, table) == sketch.predict(table).tolist(), sketch.rules()


@pytest.mark.skipif(not shutil.which("gcc") and not os.environ.get("CI"), reason="needs gcc")
def test_c_gives_the_sketchs_answers(random_sketches, table, tmp_path):
    includes, calls = ["#include <stdio.h>"], []
    for n, sketch in enumerate(random_sketches):
        export_c(sketch, tmp_path / f"s{n}.h")
        includes.append(f'#include "s{n}.h"')
        calls.append(
            f"for (int i = 0; i < {len(table)} && fread(x, 8, S{n}_FEATURES, stdin); i++)"
            f' printf("%d ", s{n}_predict(x, NULL));'
        )
    source = [*includes, "int main(void) { double x[9];", *calls, "return 0; }\n"]
    (tmp_path / "main.c").write_text("\n".join(source))
    strict = ["-std=c99", "-Wall", "-Wextra", "-pedantic", "-Werror", "-Wconversion"]
    subprocess.run(["gcc", *strict, "main.c", "-o", "main", "-lm"], cwd=tmp_path, check=True)
    rows = b"".join(as_numbers(sketch, table).tobytes() for sketch in random_sketches)
    answers = np.array(subprocess.check_output(tmp_path / "main", input=rows).split(), int)
    expected = [sketch.predict_index(table) for sketch in random_sketches]
    np.testing.assert_array_equal(answers.reshape(len(expected), -1), expected)


def test_onnx_gives_the_sketchs_answers(random_sketches, table):
    for sketch in random_sketches[:12]:
        session = onnxruntime.InferenceSession(to_onnx(sketch).SerializeToString())
        labels, probabilities = session.run(None, {"X": as_numbers(sketch, table)})
        expected = sketch.predict_index(table)
        np.testing.assert_array_equal(positions_in(probabilities), expected)
        assert labels[expected >= 0].tolist() == sketch.predict(table)[expected >= 0].tolist()


def test_plain_onnx_gives_them_in_opencv_away_from_borders(random_sketches, table):
    for sketch in random_sketches[1:12:3]:
        content = to_onnx(sketch, plain=True).SerializeToString()
        network = cv2.dnn.readNetFromONNX(np.frombuffer(content, np.uint8))
        network.setInput(as_numbers(sketch, table[:150]).astype(np.float32))
        assert np.mean(positions_in(network.forward()) == sketch.predict_index(table[:150])) > 0.96


def test_a_polygon_of_very_many_vertices_and_whole_numbers_suit_sql(table):
    turns = np.linspace(0, 2 * np.pi, 1200, endpoint=False)
    star = (2 + np.sin(7 * turns))[:, None] * np.column_stack([np.cos(turns), np.sin(turns)])
    shapes = [Polygon(1, XY, star), Box(True, ["x / y"], [0.4], [0.6])]
    sketch = Sketch(shapes, 2.5, [Axis("x / y", "x", over="y")])
    X = table.iloc[:60, :2].set_axis(XY, axis=1).dropna().astype(int)
    assert in_sqlite(sketch, X) == in_python(sketch, X) == sketch.predict(X).tolist()


@pytest.mark.parametrize("run", [in_sqlite, in_python])
def test_categories_match_in_any_case_unless_that_tells_them_apart(run):
    axes = [Axis("category", categories=["Red", "mM", "blue", "MM"]), Axis("n", categories=[*"12"])]
    sketch = Sketch([Box("a", ["category"], high=[3]), Box("b", ["n"], [1])], "c", axes)
    X = pd.DataFrame({"category": [" red", "BLUE ", "mM", "MM", None], "n": [1, None, 1, 1, 2]})
    assert run(sketch, X) == sketch.predict(X).tolist() == [*"aaacb"]


def test_code_says_that_it_does_not_compensate_by_a_files_matrix():
    sketch = Sketch([Box("a", ["x"], [0])], "b", [Axis("x", compensation=FILE)])
    for code in (sketch.rules("sql"), sketch.rules("python"), to_c(sketch)):
        assert "Compensate the fluorescence values first" in code
    X = pd.DataFrame({"x": [1, -1]})
    assert in_sqlite(sketch, X) == in_python(sketch, X) == ["a", "b"]


@pytest.mark.parametrize("language", ["text", "latex", "sql", "python"])
def test_a_file_of_rules_can_be_written_again(language, tmp_path):
    axes = [Axis("x", compensation=FILE), Axis("kind", categories=[*"ab"])]
    (tmp_path / "rules").write_text(
        Sketch([Box(1, ["x", "kind"], [0, 1])], 0, axes).rules(language)
    )
    RULES.check_replaceable(tmp_path / "rules")
    with pytest.raises(DemarcateError, match="is not a sketch"):
        SKETCH.check_replaceable(tmp_path / "rules")


def test_latex_has_greek_letters_and_fits_a_page():
    shapes = [Box("γδ T", ["Hα", "Λ", "CD4⁺", "a longer name"], [0.125] * 4, [0.875] * 4)]
    latex = Sketch(shapes, "rest").rules("latex")
    assert latex.isascii() and r"H\ensuremath{\alpha}" in latex and r"\Lambda" in latex
    assert r"& \quad \text{and}" in latex


def test_text_nests_the_cuts_and_states_the_gaps():
    shapes = [
        Line("b", ("u-g", "y"), [(3, 1.1), (1, 0.3)]),
        Box("a", ["x", "CD4"], [0.5, None], [2, 1e-7], name="box"),
        Box(7, ["colour"], high=[2], within="box"),
    ]
    axes = [Axis("CD4", "FL1", scale=Scale.arcsinh(150)), Axis("colour", categories=[*"rgb"])]
    assert Sketch(shapes, "c", axes).rules().splitlines() == [
        "if 0.5 ≤ x < 2 and CD4 < 1e-07:",
        '    if colour is one of ("r", "g"): 7',
        '    else: "a"',
        'else if y ≤ 0.4 × [u-g] - 0.1: "b"',
        'else: "c"',
        "where",
        "  CD4 stands for asinh(FL1 / 150)",
        "A test on a missing value does not hold.",
    ]


def test_names_stay_text_in_latex_and_on_a_terminal(random_sketches):
    latex = Sketch([Box("50% \\input{x}", ["$a_1$ & #"], [1e-7])], "~^").rules("latex")
    assert r"\text{50\% \textbackslash{}input\{x\}}" in latex
    assert r"(\textit{\$a\_1\$ \& \#}) \ge 1 \times 10^{-7}" in latex
    assert r"\text{\textasciitilde{}\textasciicircum{}} & \text{otherwise}" in latex
    for sketch in random_sketches:
        assert "two\nlines" not in sketch.rules() + sketch.rules("latex")


def test_shapes_that_double_at_each_level_give_short_rules():
    shapes = [Box(None, ["x"], [0], name="0")]
    shapes += [And(n, [str(n)] * 2, name=str(n + 1)) for n in range(60)]
    for language in ("text", "latex", "sql", "python"):
        assert len(Sketch(shapes).rules(language)) < 50_000


def test_refusals():
    with pytest.raises(DemarcateError, match="Choose from: text, latex, sql, python"):
        Sketch([Box("a", ["x"], [0])]).rules("java")
    with pytest.raises(DemarcateError, match="No shape has a label"):
        Sketch([Box(None, ["x"], [0])], "rest").rules()
    with pytest.raises(DemarcateError, match="NUL"):
        Sketch([Box("a\0", ["x"], [0])]).rules("sql")


def test_categories_are_kept_in_version_3(random_sketches, table, tmp_path):
    sketch = Sketch([Box("a", ["kind"], high=[2])], "b", random_sketches[0].axes)
    sketch.save(tmp_path / "s.json")
    assert sketch.to_dict()["version"] == 3 and Sketch.load(tmp_path / "s.json") == sketch
    assert ((sketch.predict(table) == "a") == table["class"].isin(["it's", '"); DROP'])).all()
    with pytest.raises(DemarcateError, match='need "version" to be 3'):
        Sketch.from_dict(sketch.to_dict() | {"version": 2})
    with pytest.raises(DemarcateError, match="no columns of text"):
        sketch.save(tmp_path / "s.xml")
