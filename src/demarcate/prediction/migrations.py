"""Bringing the content of an older model file up to the current version."""

from typing import Any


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
    return document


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
