"""A JupyterLab of our own on loopback, for the tests and the benchmark of the widget."""

import json
import os
import secrets
import subprocess
import sys
import time
from contextlib import contextmanager

import nbformat

OPTIONS = [
    "--no-browser",
    "--allow-root",
    "--ip=127.0.0.1",
    "--port=0",
    "--expose-app-in-browser",
    "--LabApp.news_url=None",
    "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
    "--LabApp.extension_manager=readonly",
    "--LanguageServerManager.autodetect=False",
]
SETTINGS = {
    "apputils-extension/notification": {"fetchNews": "false", "checkForUpdates": False},
}
FOLDERS = "JUPYTER_CONFIG_DIR", "JUPYTER_DATA_DIR", "JUPYTER_RUNTIME_DIR", "IPYTHONDIR"


@contextmanager
def serving(folder, cells):
    """Yield the address of a notebook of some cells of code. All files stay in `folder`."""
    kernel = {"kernelspec": {"name": "python3", "display_name": "Python"}}
    cells = [nbformat.v4.new_code_cell(code) for code in cells]
    nbformat.write(nbformat.v4.new_notebook(cells=cells, metadata=kernel), folder / "work.ipynb")
    places = {name: folder / f".{name.lower()}" for name in FOLDERS}
    settings = {f"@jupyterlab/{name}": values for name, values in SETTINGS.items()}
    settings["@jupyter-widgets/jupyterlab-manager/plugin"] = {"saveState": True}
    for name, values in settings.items():
        path = places["JUPYTER_CONFIG_DIR"] / f"lab/user-settings/{name}.jupyterlab-settings"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(values))
    token = secrets.token_hex()
    variables = os.environ | {name: str(x) for name, x in places.items()} | {"JUPYTER_TOKEN": token}
    command = [sys.executable, "-m", "jupyterlab", *OPTIONS]
    with (
        (folder / ".log").open("w") as log,
        subprocess.Popen(command, cwd=folder, env=variables, stdout=log, stderr=log) as server,
    ):
        try:
            while not any(places["JUPYTER_RUNTIME_DIR"].glob("jpserver-*-open.html")):
                assert server.poll() is None, (folder / ".log").read_text()
                time.sleep(0.05)
            (about,) = places["JUPYTER_RUNTIME_DIR"].glob("jpserver-*.json")
            port = json.loads(about.read_text())["port"]
            yield f"http://127.0.0.1:{port}/lab/tree/work.ipynb?token={token}"
        finally:
            server.terminate()


def open_notebook(page, url):
    """Show the notebook as wide as the window, and wait for its kernel."""
    page.set_default_timeout(90_000)
    page.goto(url)
    page.wait_for_function(
        """() => {
          const context = window.jupyterapp?.shell.currentWidget?.sessionContext;
          return context?.session?.kernel?.connectionStatus === "connected";
        }"""
    )
    page.evaluate("jupyterapp.restored.then(() => jupyterapp.shell.collapseLeft())")


def command(page, name, **arguments):
    """Run one of JupyterLab's commands to its end."""
    script = "async ([name, it]) => { await jupyterapp.commands.execute(name, it); }"
    page.evaluate(script, [name, arguments])


def run_cell(page, number):
    """Run a cell, and return its output."""
    page.evaluate("n => { jupyterapp.shell.currentWidget.content.activeCellIndex = n; }", number)
    command(page, "notebook:run-cell")
    return page.locator(".jp-CodeCell").nth(number).locator(".jp-OutputArea")


def settled(output):
    """Wait until the studio in a cell's output shows its latest state, and return that output."""
    output.scroll_into_view_if_needed()
    output.locator('.studio[data-version]:not([data-version=""])').wait_for()
    return output
