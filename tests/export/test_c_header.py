import os
import re
import shutil
import subprocess
from copy import copy
from dataclasses import replace
from itertools import cycle

import numpy as np
import pytest
from sklearn.exceptions import NotFittedError

from demarcate import DemarcateError, MixtureClassifier, NetworkClassifier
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


def unusual_rows(case):
    return np.vstack([case.far_rows, case.odd_rows])


def answers_of(folder, cases, command, precision="double", gaps=True):
    """Run every case in one program that includes each header twice.

    Returns the class and the probabilities of its rows, its far and odd rows, its rows with
    gaps, and two rows with infinity.
    """
    includes, calls, tables = "", "", {}
    for name, case in cases.items():
        export_c(case.classifier, folder / f"{name}.h", precision=precision, gaps=gaps)
        includes += f'#include "{name}.h"\n' * 2
        calls += f"SERVE({name}, {name.upper()}, {precision})\n"
        bad = case.rows[:2].copy()
        bad[:, -1] = np.inf, -np.inf
        tables[name] = [case.rows, unusual_rows(case), case.rows_with_gaps, bad]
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
def test_far_and_odd_rows_give_pythons_answers(cases, answers):
    for name, case in cases.items():
        expected = case.classifier.predict_proba(unusual_rows(case))
        assert np.abs(answers[name][1][:, 1:] - expected).max() < 1e-4, name


@needs_compilers
def test_rows_with_gaps_give_pythons_answers(cases, answers):
    for name, case in cases.items():
        expected = case.classifier.predict_proba(case.rows_with_gaps)
        assert np.abs(answers[name][2][:, 1:] - expected).max() < 1e-7, name


@needs_compilers
def test_a_row_with_infinity_gets_no_answer(answers):
    for name, (*_, bad) in answers.items():
        assert (bad[:, 0] == -1).all() and not bad[:, 1:].any(), name


@needs_compilers
def test_without_gap_handling_a_row_gets_pythons_answer_or_none(cases, tmp_path):
    chosen = {name: case for name, case in cases.items() if re.search("_plain|mixed_|lock", name)}
    answers = answers_of(tmp_path, chosen, LANGUAGES["c"], gaps=False)
    for name, case in chosen.items():
        rows, given = np.vstack([case.rows, case.rows_with_gaps]), np.vstack(answers[name][::2])
        answered, inputs = given[:, 0] >= 0, case.classifier.inputs_
        is_complete = ~np.isnan(inputs.cleaned(inputs.select(rows))[:, inputs.used]).any(axis=1)
        assert answered[is_complete].all() and not answered[-1], name
        expected = case.classifier.predict_proba(rows)
        assert np.abs(given[:, 1:] - expected)[answered].max() < 1e-7, name


def test_tied_gaussians_are_counted_and_exported_as_a_linear_rule(tmp_path):
    X = np.random.default_rng(0).normal(size=(300, 40))
    tied = MixtureClassifier(1, "tied").fit(X, np.arange(300) % 3)
    assert tied.n_parameters_ == 3 * 41 and "123 parameters" in tied.summary()
    with_gaps, without = (export_c(tied, tmp_path / "m.h", gaps=x).flash_bytes for x in (1, 0))
    one_covariance = 8 * 40 * 41 / 2
    assert without < one_covariance < with_gaps < 2 * one_covariance


@needs_compilers
def test_float_is_as_close_as_its_comment_says(cases, tmp_path):
    chosen = {
        name: case
        for name, case in cases.items()
        if re.search("_tiny|mixed_|old_|fcs_|every_axis", name)
    }
    command = [*LANGUAGES["c"], "-Wdouble-promotion"]
    for name, (near, far, gappy, _) in answers_of(tmp_path, chosen, command, "float").items():
        stated = re.search(r"by up to (\S+) on a boundary", (tmp_path / f"{name}.h").read_text())
        rows = np.vstack([cases[name].rows, cases[name].rows_with_gaps])
        expected = cases[name].classifier.predict_proba(rows)
        error = np.abs(np.vstack([near, gappy])[:, 1:] - expected).max()
        assert error < 2 * float(stated[1]) < 1e-4, name
        assert np.allclose(far[:, 1:].sum(axis=1), 1), name


@needs_compilers
def test_locks_hold_in_float_with_a_warning_about_their_edges(cases, tmp_path):
    chosen, command = {"locked": cases["locked_mixture"]}, [*LANGUAGES["c"], "-Wdouble-promotion"]
    with pytest.warns(DemarcateWarning, match="up to 1 on a boundary"):
        near = answers_of(tmp_path, chosen, command, "float")["locked"][0]
    classifier, rows = chosen["locked"]
    assert np.abs(near[:, 1:] - classifier.predict_proba(rows)).max() < 1e-4


@needs_compilers
def test_float_calls_only_functions_that_avr_libc_has(cases, tmp_path):
    source = ""
    for name in ["blend_plain", "mixed_blend", "adapted_network", "every_axis"]:
        export_c(cases[name].classifier, tmp_path / f"{name}.h", precision="float")
        source += f'#include "{name}.h"\n'
    options = ["-c", "-fkeep-inline-functions", "-fno-builtin", "-fno-stack-protector"]
    compiled = compile_source(tmp_path, source, LANGUAGES["c"], *options)
    assert compiled.returncode == 0, compiled.stderr
    called = subprocess.check_output(["nm", "-u", tmp_path / "main"], text=True).split()[1::2]
    # The compiler may zero an array by calling memset.
    assert set(called) - {"memset"} == {"cosf", "expf", "fabsf", "hypotf", "logf", "sqrtf", "tanhf"}


@needs_compilers
@pytest.mark.parametrize("language", LANGUAGES)
def test_text_becomes_the_codes_that_python_uses(cases, mixed_table, tmp_path, language):
    classifier = cases["mixed_network"].classifier
    export_c(classifier, tmp_path / "m.h")
    frame = mixed_table[0][:60].copy()
    frame.loc[:5, "colour"] = [" dark red\r\n", "Red", "re", "redder", "", None]
    frame = frame[~frame["awkward"].str.contains("\0")]
    columns = [classifier.features_.index(name) for name in classifier.categories_]
    texts = frame.iloc[:, columns].to_numpy(object, na_value=None)
    literals = [
        "NULL" if text is None else '"' + "".join(f"\\{b:03o}" for b in text.encode()) + '"'
        for text in texts.ravel()
    ]
    calls = [f"m_code({j}, {text})" for j, text in zip(cycle(columns), literals)]
    source = f"""#include <stdio.h>
        #include "m.h"
        int main(void) {{
            double codes[] = {{{", ".join(calls)}}};
            fwrite(codes, sizeof codes, 1, stdout);
            for (int j = -1; j <= M_FEATURES; j++)
                for (int code = -1; code < 20; code++)
                    if (m_category(j, code)) printf("%d %d %s;", j, code, m_category(j, code));
            return 0;
        }}
    """
    output = output_of(tmp_path, source, LANGUAGES[language])
    codes = np.frombuffer(output[: 8 * texts.size]).reshape(texts.shape)
    np.testing.assert_array_equal(codes, classifier.inputs_.select(frame)[:, columns])
    assert output[8 * texts.size :].decode() == "".join(
        f"{j} {code} {text.split(chr(0))[0]};"
        for j, own in zip(columns, classifier.categories_.values(), strict=True)
        for code, text in enumerate(own)
    )
    assert (tmp_path / "m.h").read_bytes().isascii()


@needs_compilers
def test_a_column_that_is_left_out_is_ignored(cases, tmp_path):
    case = cases["mixed_blend"]
    rows = case.rows[:3].copy()
    rows[:, case.classifier.features_.index("identifier")] = np.inf, -1e30, 0.5
    near = answers_of(tmp_path, {"m": case._replace(rows=rows)}, LANGUAGES["c"])["m"][0]
    assert np.abs(near[:, 1:] - case.classifier.predict_proba(case.rows[:3])).max() < 1e-7


def test_a_header_has_only_what_its_model_needs(cases):
    small, large = (to_c(cases[name].classifier) for name in ["old_network", "mixed_blend"])
    for part in ["_limits", "_integers", "_categories", "_shrinkage", "cos(", "hypot(", "log("]:
        assert part in large and part not in small, part
    assert "excluded" in to_c(cases["locked_network"].classifier)
    assert "excluded" not in large


def test_members_share_the_tables_of_equal_steps(cases):
    classifier = copy(cases["mixed_waves"].classifier)
    (member,) = classifier.model_.ensemble
    other = replace(member, parameters=member.parameters + 1, blend_weight=0.5)
    sizes = []
    for ensemble in ((member,), (replace(member, blend_weight=0.5), other)):
        classifier.model_ = replace(classifier.model_, ensemble=ensemble)
        sizes.append(int(re.search(r"FLASH_BYTES (\d+)", to_c(classifier))[1]))
    assert 0 < sizes[1] - sizes[0] - 8 * member.model.size < 200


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
@pytest.mark.parametrize(
    "name",
    ["relu_plain", "full_plain", "blend_plain", "mixed_blend", "locked_network", "adapted_network"],
)
def test_the_footprint_is_a_close_upper_bound(cases, tmp_path, name, level):
    footprint = export_c(cases[name].classifier, tmp_path / "m.h")
    source = """#include "m.h"
        int predict(const double *x, double *p) { return m_predict(x, p); }
        const char *text(int i) { return i < 0 ? m_feature(~i) : m_label(i); }
    """
    if cases[name].classifier.categories_:
        source += "double code(int i, const char *text) { return m_code(i, text); }\n"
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
    classifier.model_ = replace(classifier.model_, classes=np.array(["a", "b" * 5000]))
    with pytest.raises(DemarcateError, match="bytes in a label"):
        export_c(classifier, path)
    assert not list(tmp_path.iterdir())
