import signal
import socket
import subprocess
import sys
from urllib.parse import urlsplit
from urllib.request import ProxyHandler, build_opener

import pytest
from fastapi.testclient import TestClient

from demarcate.errors import DemarcateError
from demarcate.limits import MAX_STUDIO_REQUEST_BYTES, MAX_STUDIO_UPLOAD_BYTES
from demarcate.studio import StudioServer
from demarcate.studio.guards import RequestGuard
from demarcate.studio.routes import make_app


@pytest.fixture
def http(api):
    guard = RequestGuard(8123)
    app = make_app(api.workspace, guard)
    return TestClient(app, "http://127.0.0.1:8123", headers={"X-Token": guard.token})


def test_the_command_prints_a_loopback_address_that_works_until_ctrl_c(program):
    words = [*program, "studio", "iris", "--no-browser"]
    with subprocess.Popen(words, stderr=subprocess.PIPE, text=True) as process:
        try:
            url = next(line.split()[-1] for line in process.stderr if "http://" in line)
            assert urlsplit(url).hostname == "127.0.0.1"
            assert (
                b"demarcate studio" in build_opener(ProxyHandler({})).open(url, timeout=60).read()
            )
        finally:
            process.send_signal(signal.SIGINT)
        assert "Traceback" not in process.stderr.read()
    assert process.returncode == 0


def test_it_binds_loopback_only(studio):
    assert studio._socket.getsockname() == ("127.0.0.1", urlsplit(studio.url).port)


def test_a_port_in_use_is_named():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        with pytest.raises(DemarcateError, match=f"port {port}.*`port`"):
            StudioServer(port=port)


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "fastapi", None)
    with pytest.raises(DemarcateError, match=r"\[studio\]"):
        StudioServer()


def test_every_launch_has_its_own_token():
    assert RequestGuard(1).token != RequestGuard(1).token


@pytest.mark.parametrize("token", ["", "wrong", "é"])
def test_every_address_but_the_static_files_needs_the_token(http, token):
    paths = http.app.openapi()["paths"]
    guarded = [(method, p) for p in paths for method in paths[p] if not p.startswith("/static")]
    assert len(guarded) == 4
    for method, path in guarded:
        response = http.request(
            method, path, params={"token": token}, headers={"X-Token": token.encode()}
        )
        assert response.status_code == 403, path


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Host": "localhost:8123", "Origin": "http://localhost:8123"}, 200),
        ({"Host": "other.example:8123"}, 403),
        ({"Host": "127.0.0.1.other.example:8123"}, 403),
        ({"Host": "127.0.0.1:9"}, 403),
        ({"Origin": "http://other.example"}, 403),
        ({"Origin": "http://127.0.0.1:9"}, 403),
        ({"Origin": "null"}, 403),
    ],
)
def test_host_and_origin(http, headers, status):
    assert http.post("/api/frame", json={}, headers=headers).status_code == status


def test_the_page_may_load_only_its_own_files(http):
    response = http.get("/", params={"token": http.headers["X-Token"]}).raise_for_status()
    policy = response.headers["Content-Security-Policy"]
    assert "default-src 'none'" in policy
    assert "unsafe" not in policy


@pytest.mark.parametrize(
    ("path", "limit"), [("upload", MAX_STUDIO_UPLOAD_BYTES), ("act", MAX_STUDIO_REQUEST_BYTES)]
)
def test_a_large_body_is_refused_unread(http, path, limit):
    assert http.post(f"/api/{path}", headers={"Content-Length": str(limit + 1)}).status_code == 413


def test_a_body_of_unknown_length_is_refused(http):
    assert http.post("/api/upload", content=iter([b"x,y,label\n"])).status_code == 411


@pytest.mark.parametrize(
    "values",
    [
        {"hidden": "2,257"},
        {"hidden": "9" * 30},
        {"hidden": "2,2,2,2,2,2,2"},
        {"components": "51"},
        {"components": "0=1,1=51"},
        {"shared": "51"},
        {"restarts": "11"},
    ],
)
def test_a_huge_model_is_refused_before_it_is_made(api, values):
    ((setting, text),) = values.items()
    assert "more than the limit" in api.attempt("set_value", setting=setting, text=text)["refusal"]


def test_too_many_parameters_are_neither_shown_nor_trained(api):
    api.set({"values": {"hidden": "256,256"}})
    frame = api.step()
    assert "limit of 50,000" in frame["run"]["problem"]
    assert "regions" not in frame


@pytest.mark.parametrize("drawn", [False, True])
def test_the_parameters_of_all_restarts_are_counted_before_training(api, drawn):
    shape = {"kind": "line", "label": "1", "features": ["x1", "x2"], "points": [[0, 0], [1, 1]]}
    api.set({"values": {"hidden": "100,100", "restarts": "10"}}, drawn=drawn, shapes=[shape])
    assert "in 10 restarts are more than the limit" in api.step()["run"]["problem"]


def test_no_request_opens_a_path(api, http, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in "private.csv", "iris":
        (tmp_path / name).write_text("secret,y,label\n1,2,a\n3,4,b\n")
    path = str(tmp_path / "private.csv")
    refused = [
        api.attempt("open_sample", sample=path),
        api.attempt("open_file", b"", file=path),
        api.attempt("open_sketch", b"", file=path),
        api.attempt("add_batch", b"", id="batch", file=path),
        api.attempt("read_again", reading={"label_file": path}),
        api.ask("download", name="private.csv", version=api.workspace.version),
    ]
    assert all("secret" not in answer["refusal"] for answer in refused)
    for name in "private.csv", "..%2Froutes.py":
        assert http.get(f"/static/{name}").status_code == 404
    assert api.act("open_sample", sample="iris")["table"]["rows"] == 150


def test_requests_that_make_no_sense_are_refused_and_change_nothing(api, http):
    before = api.state["doc"]
    refused = [
        api.ask("save"),
        api.ask("frame", box=[[0, 0], [0, 1]]),
        api.ask("frame", box="all"),
        api.ask("points"),
        api.attempt("close"),
        api.attempt("undo", twice=True),
        api.attempt("set_option", option="source", value={"kind": "given", "name": "x"}),
        api.attempt("set_option", option="held_out", value=2),
        api.attempt(
            "add_shapes", shapes=[{"id": "a", "kind": "box", "features": ["x1"], "low": 3}]
        ),
        api.attempt("show_scale", side=0, kind="arcsinh", width=0),
        api.attempt("show_scale", side=0, kind="cubic"),
        api.attempt("paint", label="0", features=["x1", "x9"], places=[[0, 0]]),
    ]
    assert all(answer["refusal"] for answer in refused)
    assert http.post("/api/act", content=b"[").status_code == 400
    assert api.state["doc"] == before
