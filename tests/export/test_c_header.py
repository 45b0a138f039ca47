import os
import re
import shutil
import subprocess
from copy import copy

import numpy as np
import pytest
from sklearn.exceptions import NotFittedError

from demarcate import DemarcateError, NetworkClassifier
from demarcate.errors import DemarcateWarning
from demarcate.export import export_c, to_c

STRICT = ["-Wall", "-Wextra", "-pedantic", "-Werror", "-Wconversion", "-Wshadow"]
LANGUAGES = {"c": ["gcc", "-std=c99", "-O0"], "c++": ["g++", "-std=c++11", "-xc++", "-O0"]}
needs_compilers = pytest.mark.skipif(
    not (shutil.which("gcc") and shutil.which("g++")) and not os.environ.get("CI"),
    reason="needs gcc and g++",
)

# For each model, reads a count and that many rows; writes each row's class and probabilities.
DRIVER = """
#include <stdio.h>
#define SERVE(name, NAME, real) { \\
    double count, raw[NAME##_FEATURES], out[1 + NAME##_CLASSES]; \\
    if (!fread(&count, sizeof count, 1, stdin)) return 1; \\
    while (count-- > 0 && fread(raw, sizeof raw, 1, stdin)) { \\
        real x[NAME##_FEATURES], p[NAME##_CLASSES] = {0}; \\
        for (int i = 0; i < NAME##_FEATURES; i++) x[i] = (real)raw[i]; \\
        if (name##_predict(x, p) != name##_predict(x, NULL)) return 2; \\
        out[0] = name##_predict(x, NULL); \\
        for (int c = 0; c < NAME##_CLASSES; c++) out[1 + c] = (double)p[c]; \\
        fwrite(out, sizeof out, 1, stdout); \\
    } }
"""


def compile_source(folder, source, command, *options):
    (folder / "main.c").write_text(source)
    arguments = [*command, *STRICT, "main.c", "-o", "main", *options]
    return subprocess.run(arguments, cwd=folder, capture_output=True, text=True)


def output_of(folder, source, command, given=b""):
    compiled = compile_source(folder, source, command, "-lm")
    assert compiled.returncode == 0, compiled.stderr
    return subprocess.run([folder / "main"], input=given, capture_output=True, check=True).stdout


def answers_of(folder, cases, command, precision="double"):
    """Run every case in one program that includes each header twice.

    Returns the class and the probabilities of its rows, its far rows and two bad rows.
    """
    includes, calls, tables = "", "", {}
    for name, case in cases.items():
        export_c(case.classifier, folder / f"{name}.h", precision=precision)
        includes += f'#include "{name}.h"\n' * 2
        calls += f"SERVE({name}, {name.upper()}, {precision})\n"
        bad = case.rows[:2].copy()
        bad[:, -1] = np.nan, -np.inf
        tables[name] = [case.rows, case.far_rows, bad]
    given = b"".join(np.append(len(t), t).tobytes() for t in map(np.vstack, tables.values()))
    source = f"{includes}{DRIVER}int main(void) {{\n{calls}return 0;\n}}\n"
    output, answers = np.frombuffer(output_of(folder, source, command, given)), {}
    for name, parts in tables.items():
        answers[name], width = [], 1 + len(cases[name].classifier.classes_)
        for rows in parts:
            part, output = np.split(output, [len(rows) * width])
            answers[name].append(part.reshape(len(rows), width))
    return answers


@pytest.fixture(scope="module", params=LANGUAGES)
def answers(request, cases, tmp_path_factory):
    return answers_of(tmp_path_factory.mktemp("c"), cases, LANGUAGES[request.param])


@needs_compilers
def test_raw_rows_give_pythons_answers(cases, answers):
    for name, (classifier, rows) in cases.items():
        near, expected = answers[name][0], classifier.predict_proba(rows)
        assert np.abs(near[:, 1:] - expected).max() < 1e-7, name
        assert (near[:, 0] == expected.argmax(axis=1)).all(), name


@needs_compilers
def test_far_rows_give_pythons_answers(cases, answers):
    for name, case in cases.items():
        expected = case.classifier.predict_proba(case.far_rows)
        assert np.abs(answers[name][1][:, 1:] - expected).max() < 1e-4, name


@needs_compilers
def test_a_row_that_is_not_finite_gets_no_answer(answers):
    for name, (_, _, bad) in answers.items():
        assert (bad[:, 0] == -1).all() and not bad[:, 1:].any(), name


@needs_compilers
def test_float_is_as_close_as_its_comment_says(cases, tmp_path):
    chosen = {name: case for name, case in cases.items() if name.endswith("_tiny")}
    command = [*LANGUAGES["c"], "-Wdouble-promotion"]
    for name, (near, far, _) in answers_of(tmp_path, chosen, command, "float").items():
        stated = re.search(r"by up to (\S+) on a boundary", (tmp_path / f"{name}.h").read_text())
        error = np.abs(near[:, 1:] - cases[name].classifier.predict_proba(cases[name].rows)).max()
        assert error < 2 * float(stated[1]) < 1e-4, name
        assert np.allclose(far[:, 1:].sum(axis=1), 1), name


def test_float_is_refused_or_warned_of_where_it_changes_the_answers(cases):
    for name in ["relu_offset", "unscaled_offset", "blend_offset"]:
        with pytest.raises(DemarcateError, match="Export it as double"):
            to_c(cases[name].classifier, precision="float")
    with pytest.warns(DemarcateWarning, match="on a boundary"):
        assert "on a boundary" in to_c(cases["drawn"].classifier, precision="float")


@needs_compilers
@pytest.mark.parametrize("language", LANGUAGES)
def test_labels_and_names_stay_text(cases, tmp_path, language):
    classifier = cases["awkward"].classifier
    export_c(classifier, tmp_path / "odd.h")
    texts = {"label": classifier.classes_.tolist(), "feature": classifier.features_}
    writes = [
        f"fwrite(odd_{kind}({position}), 1, {len(text.encode()) + 1}, stdout);"
        for kind in texts
        for position, text in enumerate(texts[kind])
    ]
    source = f"""#include <stdio.h>
        #include "odd.h"
        int main(void) {{ {"".join(writes)} return odd_label(-1) || odd_feature(ODD_FEATURES); }}
    """
    expected = "".join(f"{text}\0" for kind in texts for text in texts[kind])
    assert output_of(tmp_path, source, LANGUAGES[language]).decode() == expected
    assert (tmp_path / "odd.h").read_bytes().isascii()


@needs_compilers
@pytest.mark.parametrize("language", LANGUAGES)
def test_an_unused_header_is_silent_but_two_models_with_one_name_clash(cases, tmp_path, language):
    for name in ["relu_plain", "tanh_plain"]:
        export_c(cases[name].classifier, tmp_path / f"{name}.h", "same")
    one = '#include "relu_plain.h"\n'
    assert compile_source(tmp_path, one, LANGUAGES[language], "-c").returncode == 0
    both = compile_source(tmp_path, one + '#include "tanh_plain.h"\n', LANGUAGES[language], "-c")
    assert both.returncode != 0 and "same_predict" in both.stderr


@needs_compilers
@pytest.mark.parametrize("level", ["-Os", "-O2"])
@pytest.mark.parametrize("name", ["relu_plain", "full_plain", "blend_plain"])
def test_the_footprint_is_a_close_upper_bound(cases, tmp_path, name, level):
    footprint = export_c(cases[name].classifier, tmp_path / "m.h")
    source = """#include "m.h"
        int predict(const double *x, double *p) { return m_predict(x, p); }
        const char *text(int i) { return i < 0 ? m_feature(~i) : m_label(i); }
    """
    options = ["-c", "-fstack-usage", "-fno-asynchronous-unwind-tables"]
    compiled = compile_source(tmp_path, source, ["gcc", "-std=c99", level], *options)
    assert compiled.returncode == 0, compiled.stderr
    sizes = subprocess.check_output(["size", tmp_path / "main"], text=True).splitlines()[1]
    code, data, zeroed = map(int, sizes.split()[:3])
    frames = next(tmp_path.glob("*.su")).read_text().splitlines()
    stack = sum(int(frame.split("\t")[1]) for frame in frames)
    assert zeroed == 0
    assert 0.5 * footprint.flash_bytes < code + data <= footprint.flash_bytes
    assert 0.4 * footprint.ram_bytes < stack <= footprint.ram_bytes
    comment = (tmp_path / "m.h").read_text().split("*/")[0]
    assert all(f"about {size} bytes" in comment for size in footprint)


@pytest.mark.parametrize(
    ("file", "name"),
    [("my-model.v2.h", "my_model_v2"), ("2d.h", "model_2d"), ("_é_.h", "model"), ("int.h", "int")],
)
def test_the_name_comes_from_the_file(cases, tmp_path, file, name):
    export_c(cases["linear_plain"].classifier, tmp_path / file)
    assert (tmp_path / file).read_text() == to_c(cases["linear_plain"].classifier, name)


def test_refusals_write_nothing(cases, tmp_path):
    classifier, path = copy(cases["linear_plain"].classifier), tmp_path / "model.h"
    with pytest.raises(NotFittedError):
        export_c(NetworkClassifier(), path)
    for name in ["", "2d", "a b", "a\n", "x*/", "é"]:
        with pytest.raises(DemarcateError, match="cannot be a name in C"):
            export_c(classifier, path, name)
    with pytest.raises(DemarcateError, match="double, float"):
        export_c(classifier, path, precision="half")
    classifier.classes_ = np.array(["a", "b" * 5000])
    with pytest.raises(DemarcateError, match="bytes in a label"):
        export_c(classifier, path)
    assert not list(tmp_path.iterdir())
