"""A pipeline's steps laid out in the tables that the header's code reads."""

from typing import Any

import numpy as np

from demarcate.data.steps import Step
from demarcate.export.c_code import Code
from demarcate.export.c_steps import translate
from demarcate.export.pipeline import MemberSteps, Pipeline


class SharedTable:
    """A flat table in which equal arrays are stored once, as members often share their steps."""

    def __init__(self, dtype: Any) -> None:
        self.entries: list[Any] = []
        self._dtype, self._starts = dtype, {b"": 0}

    def start_of(self, values: Any) -> int:
        """Return where the values start, after appending them if they are new."""
        array = np.asarray(values, self._dtype).ravel()
        if array.tobytes() not in self._starts:
            self._starts[array.tobytes()] = len(self.entries)
            self.entries += array.tolist()
        return self._starts[array.tobytes()]


class CTables:
    """The tables of a pipeline's steps, and the code and memory that those steps need.

    Attributes
    ----------
    ensemble : list of (number of steps, inverse_temperature, blend_weight)
        The network of the locks, if there is one, comes first.
    steps : list of (kind, outputs, start in `integers`, start in `numbers`)
    kinds : list of Code
        The code of each kind of step in use.
    work : int
        The most values that any step reads and writes.
    scratch : int
        The most further values that any step needs.
    """

    def __init__(self, pipeline: Pipeline) -> None:
        self.ensemble: list[tuple[int, float, float]] = []
        self.steps: list[tuple[int, int, int, int]] = []
        self.kinds: list[Code] = []
        self.integers, self.numbers = SharedTable(np.int64), SharedTable(np.float64)
        self.work = self.scratch = 0
        locks = [MemberSteps(pipeline.locks, 0.0, 0.0)] if pipeline.locks else []
        for steps, inverse_temperature, blend_weight in locks + pipeline.ensemble:
            self.ensemble.append((len(steps), inverse_temperature, blend_weight))
            width = len(pipeline.left_out)
            for step in steps:
                width = self._add(step, width)

    def _add(self, step: Step, inputs: int) -> int:
        """Add a step, and return its number of outputs."""
        code, integers, numbers, scratch = translate(step)
        outputs = step.output_width(inputs)
        if code not in self.kinds:
            self.kinds.append(code)
        starts = self.integers.start_of(integers), self.numbers.start_of(numbers)
        self.steps.append((self.kinds.index(code), outputs, *starts))
        self.work = max(self.work, inputs + outputs)
        self.scratch = max(self.scratch, scratch)
        return outputs
