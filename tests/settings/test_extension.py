"""A new start and a new setting, each written in one place, show up everywhere."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import demarcate

START = """
from dataclasses import dataclass
from itertools import repeat

import numpy as np

from demarcate.models.network import Network
from demarcate.settings.setting import setting
from demarcate.starts.base import InitialModel, Start


@dataclass(eq=False, repr=False)
class Constant(Start):
    '''Every weight the same.'''

    name, family = "constant", "network"
    value: float = setting(0.5, "The value of every weight.")

    def models(self, request, rng):
        network = Network.for_classes(request.inputs.width, (), len(request.data.classes), "tanh")
        return repeat(InitialModel(network, np.full(network.size, self.value)))
"""
SETTING = '    mood: int = setting(3, "How the network feels.", below=10)\n'
PROBE = """
import contextlib, io, json
from demarcate import DemarcateError, NetworkClassifier, load
from demarcate.cli import main
from demarcate.datasets import sample
from demarcate.starts import Constant
from demarcate.studio.catalog import catalog

def run(line):
    with contextlib.redirect_stdout(io.StringIO()) as out, contextlib.suppress(SystemExit):
        main(line.split())
    return out.getvalue()

try:
    NetworkClassifier(mood=10).fit(*sample("iris"))
except DemarcateError as error:
    refusal = str(error)
python = NetworkClassifier(init=Constant(2), mood=5, trainer=[]).fit(*sample("iris"))
run("fit iris --init constant:value=0.25 --mood 7 --trainer none --no-holdout -o model.json")
saved = load("model.json")
print(json.dumps({
    "python": [python.get_params()["mood"], python.parameters_[0], refusal],
    "texts": [NetworkClassifier.__doc__, run("fit --help"), run("starts")],
    "saved": [saved.mood, repr(saved.init), saved.parameters_[0]],
    "catalog": catalog(),
}))
"""


def insert(path, before, text):
    content = path.read_text(encoding="utf-8")
    assert content.count(before) == 1
    path.write_text(content.replace(before, text + before), encoding="utf-8")


def test_a_new_start_and_a_new_setting_are_found_everywhere(tmp_path):
    package = Path(shutil.copytree(Path(demarcate.__file__).parent, tmp_path / "demarcate"))
    (package / "starts" / "constant.py").write_text(START)
    exports = package / "starts" / "__init__.py"
    insert(exports, "__all__ = [", "from demarcate.starts.constant import Constant\n")
    insert(exports, '    "Gaussians",', '    "Constant",\n')
    insert(package / "settings" / "classifiers.py", "    dtype: Any", SETTING)

    options = {"cwd": tmp_path, "env": os.environ | {"PYTHONPATH": str(tmp_path)}, "text": True}
    found = json.loads(subprocess.check_output([sys.executable, "-c", PROBE], **options))

    refusal = "NetworkClassifier: mood must be a whole number of at least 0 and below 10, not 10."
    assert found["python"] == [5, 2.0, refusal]
    docstring, options, starts = found["texts"]
    assert "How the network feels." in docstring
    assert "--mood N" in options
    assert "constant: Every weight the same." in starts
    assert found["saved"] == [7, "Constant(value=0.25)", 0.25]
    assert "mood" in [s["name"] for s in found["catalog"]["models"]["network"]["settings"]]
    assert [s["name"] for s in found["catalog"]["starts"]["constant"]["settings"]] == ["value"]
