import json
import re
import sys
from contextlib import nullcontext
from copy import copy, deepcopy
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import onnx
import onnxruntime
import pytest
from onnx.reference import ReferenceEvaluator
from sklearn.exceptions import NotFittedError

from demarcate import DemarcateError, NetworkClassifier, Weights, load
from demarcate.errors import DriftWarning
from demarcate.export import export_onnx, to_onnx


def session_of(model):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(model.SerializeToString(), options)


def run(session, rows):
    (declared,) = session.get_inputs()
    dtype = {"tensor(float)": np.float32, "tensor(double)": np.float64}[declared.type]
    return session.run(["label", "probabilities"], {"X": np.asarray(rows, dtype)})


@pytest.fixture(scope="module")
def sessions(cases):
    return {name: session_of(to_onnx(case.classifier)) for name, case in cases.items()}


def test_defaults_give_pythons_answers(cases, sessions):
    for name, case in cases.items():
        classifier, rows = case.classifier, np.vstack([case.rows, case.rows_with_gaps])
        labels, probabilities = run(sessions[name], rows)
        assert np.abs(probabilities - classifier.predict_proba(rows)).max() < 1e-4, name
        # The rows on the steep slope lie along one line, unlike those of the fit.
        with pytest.warns(DriftWarning) if name == "steep" else nullcontext():
            assert labels[: len(case.rows)].tolist() == classifier.predict(case.rows).tolist(), name


def test_float64_input_is_exact_but_for_rounding(cases):
    for name, case in cases.items():
        session = session_of(to_onnx(case.classifier, "float64"))
        for rows, tolerance in [
            (case.rows, 1e-7),
            (case.rows_with_gaps, 1e-7),
            (np.vstack([case.far_rows, case.odd_rows]), 1e-4),
        ]:
            expected = case.classifier.predict_proba(rows)
            assert np.abs(run(session, rows)[1] - expected).max() < tolerance, name


def test_without_gap_handling_a_row_gets_pythons_answer_or_none(cases):
    for name in ["relu_plain", "full_plain", "tied_pairs_plain", "mixed_blend", "locked_network"]:
        case, model = cases[name], to_onnx(cases[name].classifier, "float64", gaps=False)
        assert not {"If", "Scan", "Loop"} & {node.op_type for node in model.graph.node}
        rows = np.vstack([case.rows, case.rows_with_gaps])
        probabilities = run(session_of(model), rows)[1]
        answered = ~np.isnan(probabilities[:, 0])
        assert answered.sum() > len(case.rows) / 2 and not answered[-1], name
        assert np.abs(probabilities - case.classifier.predict_proba(rows))[answered].max() < 1e-7


def test_the_plain_form_is_float32_and_runs_in_opencv(cases):
    names = "blend_plain unscaled_plain tied_plain mixed_blend adapted_network every_axis"
    for name in names.split():
        classifier, rows = cases[name]
        model = to_onnx(classifier, plain=True)
        assert onnx.TensorProto.DOUBLE not in {x.data_type for x in model.graph.initializer}
        given = np.vstack([rows, np.full(rows.shape[1], np.nan)]).astype(np.float32, order="C")
        network = cv2.dnn.readNetFromONNX(np.frombuffer(model.SerializeToString(), np.uint8))
        network.setInput(given)
        for found in network.forward(), *session_of(model).run(None, {"X": given}):
            answered = ~np.isnan(found[:, 0])
            assert answered.mean() > 0.6 and not answered[-1], name
            error = np.abs(found[:-1] - classifier.predict_proba(rows))[answered[:-1]].max()
            assert error < 1e-4, name


@pytest.mark.parametrize("count", [1, 2, 7, 100])
def test_rows_with_gaps_may_fill_any_number_of_blocks(cases, monkeypatch, count):
    monkeypatch.setattr("demarcate.export.onnx_gaps._BLOCK_VALUES", 300)
    case = cases["mixed_blend"]
    rows = np.vstack([case.rows[:5], case.rows_with_gaps[100 : 100 + count]])
    probabilities = run(session_of(to_onnx(case.classifier, "float64")), rows)[1]
    assert np.abs(probabilities - case.classifier.predict_proba(rows)).max() < 1e-7


@pytest.mark.parametrize("gaps", [False, True])
def test_only_rows_with_gaps_enter_the_loops(cases, tmp_path, gaps):
    case, options = cases["full_plain"], onnxruntime.SessionOptions()
    options.enable_profiling, options.profile_file_prefix = True, str(tmp_path / "profile")
    session = onnxruntime.InferenceSession(to_onnx(case.classifier).SerializeToString(), options)
    run(session, case.rows_with_gaps if gaps else case.rows)
    events = json.loads(Path(session.end_profiling()).read_text())
    operators = {event["args"].get("op_name") for event in events}
    assert operators & {"Scan", "Loop"} == ({"Scan", "Loop"} if gaps else set())


def test_members_share_the_nodes_of_equal_steps(cases):
    classifier = copy(cases["mixed_waves"].classifier)
    (member,) = classifier.model_.ensemble
    other = replace(deepcopy(member), parameters=member.parameters + 1, blend_weight=0.5)
    classifier.model_ = replace(
        classifier.model_, ensemble=[replace(member, blend_weight=0.5), other]
    )
    operators = [node.op_type for node in to_onnx(classifier, "float64").graph.node]
    assert (operators.count("Sin"), operators.count("Softmax")) == (1, 2)


def test_a_column_that_is_left_out_is_ignored(cases, sessions):
    classifier, rows = cases["mixed_blend"]
    changed = rows[:3].copy()
    changed[:, classifier.features_.index("identifier")] = np.inf, -1e30, 0.5
    probabilities = run(sessions["mixed_blend"], changed)[1]
    assert np.abs(probabilities - classifier.predict_proba(rows[:3])).max() < 1e-4


def test_input_is_float32_unless_that_changes_the_answers(sessions):
    doubles = {name for name, s in sessions.items() if s.get_inputs()[0].type == "tensor(double)"}
    assert doubles == {
        name for name in sessions if re.search("steep|drawn|locked|_locks|_offset", name)
    }


def test_an_unscaled_network_far_from_the_origin_gets_float64(tmp_path):
    X = 1e9 + np.array([[-1.0], [1.0]])
    start = Weights([[[1.0]]], [[-1e9]])
    classifier = NetworkClassifier(init=start, trainer=[], scale=False).fit(X, [0, 1])
    assert export_onnx(classifier, tmp_path / "model.onnx") == "float64"


def test_float32_on_request_is_right_for_the_rounded_rows(cases):
    classifier, rows = cases["steep"]
    probabilities = run(session_of(to_onnx(classifier, "float32")), rows)[1]
    assert probabilities.dtype == np.float32
    assert np.abs(probabilities - classifier.predict_proba(rows.astype(np.float32))).max() < 1e-6


def test_far_rows_get_probabilities(cases, sessions):
    for name, case in cases.items():
        rows = np.vstack([case.far_rows, np.full_like(case.rows[:1], -3e38)])
        assert np.allclose(run(sessions[name], rows)[1].sum(axis=1), 1), name


def test_a_row_with_infinity_gets_nan_and_spoils_no_other(cases, sessions):
    for name, case in cases.items():
        rows = case.rows[:3].copy()
        rows[:2, 0] = -np.inf, np.inf
        probabilities = run(sessions[name], rows)[1]
        assert np.isnan(probabilities[:2]).all() and np.isfinite(probabilities[2]).all(), name


@pytest.mark.parametrize("count", [0, 1])
def test_any_number_of_rows(cases, sessions, count):
    labels, probabilities = run(sessions["blend_plain"], cases["blend_plain"].rows[:count])
    assert labels.shape == (count,) and probabilities.shape == (count, 3)


@pytest.mark.parametrize("name", ["blend_offset", "mixed_blend", "locked_mixture"])
def test_the_graph_is_standard_and_means_the_same_to_the_reference_runtime(cases, name):
    classifier, rows = cases[name].classifier, cases[name].rows_with_gaps[::5]
    model = to_onnx(classifier, "float64")
    onnx.checker.check_model(model, full_check=True)
    assert [(entry.domain, entry.version) for entry in model.opset_import] == [("", 13)]
    assert model.ir_version == 7
    (probabilities,) = ReferenceEvaluator(model).run(["probabilities"], {"X": rows})
    assert np.abs(probabilities - classifier.predict_proba(rows)).max() < 1e-9


def test_metadata_names_the_features_and_classes(cases, sessions):
    classifier, metadata = cases["awkward"].classifier, sessions["awkward"].get_modelmeta()
    assert json.loads(metadata.custom_metadata_map["features"]) == classifier.features_
    assert json.loads(metadata.custom_metadata_map["classes"]) == classifier.classes_.tolist()


def test_metadata_lists_the_categories(cases, sessions):
    categories = json.loads(
        sessions["mixed_full"].get_modelmeta().custom_metadata_map["categories"]
    )
    assert categories == cases["mixed_full"].classifier.categories_
    assert (categories["answer"], categories["identifier"]) == (["no", "yes"], [])


@pytest.mark.parametrize(
    ("classes", "expected"),
    [
        ([-1.0, 1.0], [-1, 1]),
        ([False, True], [0, 1]),
        ([0, 2**62 + 1], [0, 2**62 + 1]),
        ([0, 2**70], ["0", str(2**70)]),
        (["01", "1"], ["01", "1"]),
    ],
)
def test_labels_are_int64_where_that_loses_nothing(cases, classes, expected):
    classifier, rows = cases["linear_plain"]
    classifier = classifier.with_model(replace(classifier.model_, classes=np.array(classes)))
    labels = run(session_of(to_onnx(classifier)), rows)[0]
    assert labels.dtype == (object if isinstance(expected[0], str) else np.int64)
    assert sorted(set(labels.tolist())) == expected


def test_a_saved_model_exports_the_same_file(cases, tmp_path):
    classifier = cases["diagonal_plain"].classifier
    classifier.save(tmp_path / "model.json")
    assert export_onnx(load(tmp_path / "model.json"), tmp_path / "model.onnx") == "float32"
    assert onnx.load(tmp_path / "model.onnx") == to_onnx(classifier)


def test_refusals_write_nothing(cases, tmp_path, monkeypatch):
    classifier, path = cases["linear_plain"].classifier, tmp_path / "model.onnx"
    with pytest.raises(NotFittedError):
        export_onnx(NetworkClassifier(), path)
    with pytest.raises(DemarcateError, match="float32, float64"):
        export_onnx(classifier, path, "half")
    monkeypatch.setitem(sys.modules, "onnx", None)
    with pytest.raises(DemarcateError, match=r"pip install '\.\[onnx\]'"):
        export_onnx(classifier, path)
    assert not list(tmp_path.iterdir())
