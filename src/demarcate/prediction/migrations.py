"""Bringing the content of an older model file up to the current version."""

from typing import Any

import numpy as np


def migrated(document: dict[str, Any]) -> dict[str, Any]:
    """Return the content of a model file of any earlier version in the current one."""
    for version, step in ((1, _from_version_1), (2, _from_version_2)):
        if document.get("version") == version:
            document = step(document)
    return document


def _from_version_2(document: dict[str, Any]) -> dict[str, Any]:
    """Return a model file of version 2 as one of version 3 that gives the same answers."""
    document = {**document, "version": 3}
    if locks := document.get("locks"):
        # The network does not tell which shapes it holds, so it stays a network.
        start = document["settings"].get("init") or document["settings"].get("sketch") or {}
        shapes = start["Sketch"]["shapes"] if "Sketch" in start else []
        is_locked = any(shape.get("locked") for shape in shapes)
        document["locks"] = locks | {"follows_drift": not is_locked}
    record, adaptation = document.pop("record", None), document.get("adaptation")
    document["training_summary"] = record and _summary_from_version_2(record)
    document["adaptation"] = adaptation and _adaptation_from_version_2(adaptation, record)
    return document


def _summary_from_version_2(record: dict[str, Any]) -> dict[str, Any]:
    """Version 2 has no histograms, and no scores: those of a mixture that fits well are zero."""
    classes = len(record["shares"])
    nothing = {"columns": [], "center": [], "scale": [], "inflation": 1.0, "rows": 1}
    nothing |= {"owners": [*range(classes)], "weights": [1.0] * classes}
    nothing |= {"means": [[]] * classes, "scales": [[]] * classes}
    old: dict[str, Any] = record["reference"] or nothing
    kept = ("columns", "center", "scale", "owners", "weights", "means", "scales", "inflation")
    rows = old["rows"] * np.array(record["shares"])[old["owners"]] * old["weights"]
    reference: dict[str, Any] = {name: old[name] for name in kept} | {
        "scores": np.zeros((2, *np.shape(old["means"]))).tolist(),
        "rows": np.repeat(rows[:, None], len(old["columns"]), axis=1).tolist(),
        "freedom": 8.0,
        "histograms": [],
    }
    return {
        "reference": reference,
        "confusion": record["overlap"],
        "check": record["check"],
        "prevalences": record["shares"],
        **{name: record[name] for name in ("priors", "gaps", "limits")},
    }


def _adaptation_from_version_2(old: dict[str, Any], record: dict[str, Any]) -> dict[str, Any]:
    """Version 2 has the map from the batch to the training rows, in standard units."""
    width, classes = len(record["gaps"]), len(record["shares"])
    backward, offset, shifts = np.eye(width), np.zeros(width), np.zeros((classes, width))
    distance, columns = 0.0, 1
    if alignment := old["alignment"]:
        reference, standard = record["reference"], np.array(alignment["map"])
        at, center, scale = (np.array(reference[name]) for name in ("columns", "center", "scale"))
        backward[np.ix_(at, at)] = own = standard[:, :-1] * (scale[:, None] / scale)
        offset[at] = standard[:, -1] * scale + center - own @ center
        shifts[:, at] = np.array(alignment["shifts"]) * scale
        means, columns = np.array(reference["means"]), len(at)
        moved = np.linalg.solve(standard[:, :-1], (means - standard[:, -1]).T).T
        distance = float(np.abs(moved - means).max())
    matrix = np.linalg.inv(backward)
    return {
        "rows": old["rows"],
        "matrix": matrix.tolist(),
        "offset": (-matrix @ offset + 0.0).tolist(),
        "class_moves": (shifts @ matrix.T).tolist(),
        "prevalences": [record["shares"], old["shares"]],
        "answered": [[0] * classes] * 2,
        "misfit_before": old["misfit_before"] / columns,
        "misfit_after": old["misfit_after"] / columns,
        "distance": distance,
        "label_weight": 0.0,
        "label_error": 0.0,
        "notes": [],
    }


def _from_version_1(document: dict[str, Any]) -> dict[str, Any]:
    """Return a model file of version 1 as one of version 2 that gives the same answers."""
    document = {**document, "version": 2}
    document["columns"] = document["features"] if document.pop("named") else None
    document["members"] = members = [dict(member) for member in document["members"]]
    for member in members:
        steps = {"arcsinh": member.pop("warp"), "scaling": member.pop("scaling")}
        if member["model"]["family"] == "network":  # A gap is filled with the column's mean.
            zeros = [[0]] * len(document["features"])
            steps["imputation"] = {"means": [0] * len(zeros), "sources": zeros, "weights": zeros}
        member["steps"] = [{"kind": kind, "arrays": step} for kind, step in steps.items() if step]
    if document["classifier"] == "AutoClassifier" and len(members) == 1:
        document["chosen"] = _classifier_like(members[0])
    return document


def _classifier_like(member: dict[str, Any]) -> dict[str, Any]:
    """Version 1 did not keep the settings of the chosen model, so its shape has to give them."""
    model, settings = (
        member["model"],
        dict[str, Any](arcsinh=member["steps"][0]["kind"] == "arcsinh"),
    )
    if model["family"] == "mixture":
        components = max(map(sum, zip(*model["members"], strict=True)))
        settings.update(components=components, covariance=model["covariance"])
        return {"MixtureClassifier": settings}
    hidden = [len(layer["biases"]) for layer in model["layers"][:-1]]
    settings.update(hidden={"tuple": hidden}, activation=model["activation"])
    return {"NetworkClassifier": settings}
