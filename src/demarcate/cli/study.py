"""The files that `demarcate count` writes beside its table."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from demarcate.cli import terminal
from demarcate.cli.outputs import check_outputs
from demarcate.cli.progress import progress_bar
from demarcate.display import counted
from demarcate.errors import DemarcateError

if TYPE_CHECKING:
    from demarcate.prediction.predictor import Predictor
    from demarcate.tables.folders import Counts


class StudyOutputs:
    """The report, each file's gates and its populations. They are checked before any counting."""

    def __init__(
        self,
        predictor: "Predictor",
        report: Path | None,
        sketch_out: Path | None,
        populations: list[str],
        fcs_out: Path | None,
    ) -> None:
        from demarcate.sketch import Sketch
        from demarcate.storage import SKETCH
        from demarcate.tables.study.outputs import population_named

        self._report, self._sketch_out, self._fcs_out = report, sketch_out, fcs_out
        self._sketch = predictor if isinstance(predictor, Sketch) else None
        if report and report.suffix.lower() not in (".html", ".htm"):
            raise DemarcateError("End the name of --report in .html. A browser prints it as PDF.")
        if (sketch_out or fcs_out) and not self._sketch:
            raise DemarcateError("--sketch-out and --fcs-out need a sketch, and this is a model.")
        if bool(populations) != bool(fcs_out):
            raise DemarcateError("Give both --population and --fcs-out, or neither.")
        if fcs_out and not (fcs_out if fcs_out.exists() else fcs_out.parent).is_dir():
            raise DemarcateError(f"{fcs_out} cannot be a folder. Choose another for --fcs-out.")
        if sketch_out:
            if sketch_out.suffix.lower() not in (".wsp", ".json"):
                raise DemarcateError("End the name of --sketch-out in .wsp or .json.")
            SKETCH.check_replaceable(sketch_out)
        sketch = self._sketch
        self._populations = [population_named(sketch, x) for x in populations] if sketch else []

    def save(
        self, counts: "Counts", facts: dict[str, str], inputs: Sequence[str | Path | None]
    ) -> None:
        """Write them. The report states the `facts`, and none of the `inputs` is replaced."""
        from demarcate.tables.study import outputs

        if self._report:
            from demarcate.report import write_report

            with progress_bar() as show:
                write_report(counts, self._report, facts, lambda *done: show("Drawing", done))
            terminal.fact("Saved", str(self._report))
        if self._sketch_out and self._sketch:
            saved = outputs.study_sketch(self._sketch, counts.tubes)
            saved.save(self._sketch_out)
            terminal.fact("Saved", f"{self._sketch_out} ({counted(len(saved.samples), 'sample')})")
        if self._fcs_out:
            self._fcs_out.mkdir(exist_ok=True)
            planned = outputs.population_files(counts.tubes, self._populations, self._fcs_out)
            paths = [path for _, own in planned for path in own.values()]
            check_outputs(paths, inputs)
            for tube, own in planned:
                outputs.write_populations(tube, own)
            terminal.fact("Saved", f"{self._fcs_out} ({counted(len(paths), 'file')})")
