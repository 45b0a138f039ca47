"""What a notebook shows: short, and with users' text as text."""

import json
import pickle
from html.parser import HTMLParser

import numpy as np
import pandas as pd
import pytest

from demarcate import AutoClassifier, MixtureClassifier, Sketch, assess, count_files, plots
from demarcate.sketch import Polygon

HOSTILE = ["<script>alert(1)</script>", "$x$ & \x1b[2J", "<img src=x onerror=alert(1)>"]


class Parsed(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.text = set(), ""
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)

    def handle_data(self, data):
        self.text += data


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    rng, columns = np.random.default_rng(0), [HOSTILE[0], "b"]
    y = rng.integers(2, size=600)
    X = pd.DataFrame(rng.normal(size=(600, 2)) + 4 * y[:, None], columns=columns)
    y, turns = np.array(HOSTILE[:2])[y], np.linspace(0, 6, 500)
    outline = np.column_stack([2 * np.cos(turns), 2 * np.sin(turns)])
    sketch = Sketch([Polygon(HOSTILE[0], columns, outline, name=HOSTILE[2])], HOSTILE[1])
    model = AutoClassifier("quick", random_state=0).fit(X, y)
    moved = model.adapt(X + 1)
    X.to_csv(path := tmp_path_factory.mktemp("display") / "rows.csv", index=False)
    return {
        "classifier": model,
        "drawn": MixtureClassifier(init=sketch, trainer=[]).fit(X, y),
        "adapted": moved,
        "adaptation": moved.adaptation_,
        "report": model.report_,
        "held_out": model.held_out_,
        "assessment": assess(model, X, y),
        "sketch": sketch,
        "count": model.count(X),
        "gated": sketch.count(X),
        "files": count_files(model, [path, HOSTILE[2]]),
    }


def test_displays_are_short_and_keep_text_as_text(results):
    for name, result in results.items():
        html = result._repr_html_()
        page = Parsed(html)
        assert page.tags <= {"div", "strong", "table", "tr", "th", "td"}, name
        assert "mathjax_ignore" in html and "\x1b" not in html and len(page.text) < 1500, name
        assert name == "report" or any(text in page.text for text in HOSTILE), name
        if name != "files":
            bundle = result._repr_mimebundle_()
            assert bundle["text/html"] == html and len(json.dumps(bundle["text/plain"])) < 2500


def test_displays_give_the_figures(results):
    error = f"{results['report'].chosen.error:.1%}"
    assert error in results["classifier"]._repr_html_() and error in results["report"]._repr_html_()
    assert f"{results['count']['share'].iloc[0]:.1%}" in results["count"]._repr_html_()
    assert "new = " in results["adapted"]._repr_html_()


def test_a_classifier_with_a_sketch_prints_in_a_few_lines(results):
    unfitted = MixtureClassifier(init=results["sketch"])
    assert len(repr(unfitted)) < 200 and "<script>alert" not in unfitted._repr_html_()


def test_a_count_is_still_a_data_frame(results):
    count = results["count"]
    assert type(count[["share"]]) is pd.DataFrame and pickle.loads(pickle.dumps(count)).equals(
        count
    )


def test_a_figure_shows_itself_and_can_be_pickled():
    figure = plots.data_figure([[0, 1], [1, 0]], ["a", "b"])
    assert pickle.loads(pickle.dumps(figure))._repr_png_().startswith(b"\x89PNG")
