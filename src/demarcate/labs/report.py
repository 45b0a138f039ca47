"""A lab's results, collected as it runs and then written to a folder with an HTML page."""

from base64 import b64encode
from collections.abc import Callable, Iterable, Sequence
from dataclasses import asdict, dataclass
from html import escape
from importlib.resources import files
from io import BytesIO
from pathlib import Path
from string import Template
from typing import Any

from matplotlib.figure import Figure

from demarcate.display import percent
from demarcate.errors import DemarcateError
from demarcate.storage import atomic_write

_DPI = 110


@dataclass(frozen=True)
class ModelErrors:
    """A model's errors, as fractions. There is no test error when every row was trained on."""

    name: str
    train_error: float
    test_error: float | None

    @property
    def error(self) -> float:
        """The test error if there is one, or else the training error."""
        return self.train_error if self.test_error is None else self.test_error


@dataclass(frozen=True)
class Finding:
    """One testable part of a claim, and what was measured."""

    statement: str
    measured: str
    holds: bool


@dataclass(frozen=True)
class Claim:
    """A claim of a study, split into findings that can each be tested."""

    name: str
    findings: list[Finding]

    @property
    def verdict(self) -> str:
        """Whether all, some or none of the findings hold, in words."""
        held = [finding.holds for finding in self.findings]
        return "holds" if all(held) else "partly holds" if any(held) else "does not hold"


def change(before: float, after: float, *, show: Callable[[float], str] = percent) -> str:
    """Return "rises from a to b", "falls from a to b" or "stays at a"."""
    if show(before) == show(after):
        return f"stays at {show(after)}"
    return f"{'falls' if after < before else 'rises'} from {show(before)} to {show(after)}"


class LabReport:
    """A lab's results, claims and page. Nothing is written until the lab has finished.

    Attributes
    ----------
    results : list of ModelErrors
    claims : list of Claim
    notes : list of str
        Remarks on how the data file was read, such as rows that were left out.
    path : Path
        The HTML page.
    """

    def __init__(
        self,
        lab: str,
        seed: int,
        folder: Path,
        inputs: Sequence[Path] = (),
        on_progress: Callable[[str], None] | None = None,
    ) -> None:
        self.lab, self.seed, self.folder = lab, seed, folder
        self._inputs, self._on_progress = inputs, on_progress
        self.results: list[ModelErrors] = []
        self.claims: list[Claim] = []
        self.notes: list[str] = []
        self.path = self._path_for("report.html")
        self._blocks: list[str] = []
        self._files: dict[Path, bytes] = {}
        self._title = self._lead = lab

    def begin(self, title: str, lead: str) -> None:
        """Set the title and introduction, and create the folder so that a bad path fails early."""
        self._title, self._lead = title, lead
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise DemarcateError(
                f"Could not make the folder {self.folder}: {error.strerror}. Choose another."
            ) from error

    def section(self, title: str) -> None:
        """Start a section, and tell the caller that work on it begins."""
        if self._on_progress:
            self._on_progress(title)
        self._blocks.append(_element("h2", title))

    def say(self, text: str) -> None:
        """Add a paragraph of plain text."""
        self._blocks.append(_element("p", text))

    def show(self, *lines: object) -> None:
        """Add equations or code, set off from the text."""
        self._blocks.append(_element("pre", "\n".join(map(str, lines))))

    def figures(self, figures: dict[str, Figure]) -> None:
        """Add figures side by side. Each is also a PNG file of its name."""
        images = []
        for name, figure in figures.items():
            png = BytesIO()
            figure.savefig(png, format="png", dpi=_DPI)
            self._files[self._path_for(f"{name}.png")] = png.getvalue()
            description = escape("; ".join(ax.get_title() for ax in figure.axes))
            source = f"data:image/png;base64,{b64encode(png.getvalue()).decode()}"
            images.append(f'<img id="{escape(name)}" alt="{description}" src="{source}">')
        self._blocks.append(f"<figure>{''.join(images)}</figure>")

    def judge(self, claim: Claim) -> None:
        """Add a claim's findings and its verdict."""
        self.claims.append(claim)
        rows = [(f.statement, f.measured, "yes" if f.holds else "no") for f in claim.findings]
        cells = [[escape(cell) for cell in row] for row in rows]
        self._blocks.append(_table(["The study says", "Measured", "Holds"], cells))
        self._blocks.append(f"<p>Verdict: {_badge(claim)}</p>")

    def attach(self, name: str, text: str, *, replace: bool = True) -> str:
        """Add a text file, and return the name that it gets."""
        path = self._path_for(name) if replace else self.folder / name
        if replace or not path.exists():
            self._files[path] = text.encode()
        return path.name

    def to_json(self) -> dict[str, Any]:
        """Return the results, the claims and the page's path, ready for `json.dumps`."""
        return {
            "lab": self.lab,
            "seed": self.seed,
            "results": [asdict(result) for result in self.results],
            "claims": [{**asdict(claim), "verdict": claim.verdict} for claim in self.claims],
            "notes": self.notes,
            "report": str(self.path),
        }

    def write(self) -> None:
        """Write the attachments, the figures and the page."""
        page = Template(files(__package__).joinpath("report.html").read_text("utf-8")).substitute(
            title=escape(self._title),
            lead=escape(self._lead),
            seed=self.seed,
            body="\n".join([*self._summary(), *self._blocks]),
        )
        for path, content in {**self._files, self.path: page.encode(errors="replace")}.items():
            with atomic_write(path) as file:
                file.write(content)

    def _summary(self) -> Iterable[str]:
        yield from (f'<p class="note">{escape(note)}</p>' for note in self.notes)
        rows = [
            [
                f'<a href="#{result.name}">{result.name}</a>',
                percent(result.train_error),
                percent(result.test_error),
                f'<div class="bar" style="width: {min(2 * result.error, 1):.1%}"></div>',
            ]
            for result in self.results
        ]
        yield _table(["Result", "Training error", "Test error", "Bar: 0 to 50%"], rows, "results")
        if self.claims:
            rows = [[f'<a href="#{c.name}">{c.name}</a>', _badge(c)] for c in self.claims]
            yield _table(["Claim", "Verdict"], rows)

    def _path_for(self, name: str) -> Path:
        """Return an output's path, with a prefix if it would otherwise overwrite an input."""
        path = self.folder / name
        if path.exists() and any(p.exists() and p.samefile(path) for p in self._inputs):
            return self._path_for(f"new-{name}")
        return path


def _element(tag: str, text: str) -> str:
    return f"<{tag}>{escape(text, quote=False)}</{tag}>"


def _badge(claim: Claim) -> str:
    return f'<span class="verdict {claim.verdict.split()[0]}">{claim.verdict}</span>'


def _table(header: Sequence[str], rows: Iterable[Sequence[str]], kind: str = "") -> str:
    """Return a table whose cells are already HTML."""
    head = "".join(_element("th", name) for name in header)
    body = "".join(f"<tr><td>{'</td><td>'.join(row)}</td></tr>" for row in rows)
    return f'<table class="{kind}"><thead><tr>{head}</tr></thead><tbody>{body}</tbody></table>'
