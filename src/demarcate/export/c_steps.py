"""Each kind of step in C: its code, and the table entries that the code reads.

The code turns the `inputs` values at `in` into `outputs` values at `out`. It finds its entries at
the pointers `integer` and `number`. See `c_code` for the $placeholders.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from demarcate.data.corrections import Affine, ClassShifts
from demarcate.data.steps import GAP, NUMBER, Bins, Encoding, Imputation, Scaling, Step, Waves
from demarcate.export.c_code import Code
from demarcate.export.model_steps import ClassScores, Dense, Distances, Elementwise


class CStep(NamedTuple):
    """A step in C. Its code may declare arrays that hold `$scratch` values in all."""

    code: Code
    integers: ArrayLike = ()
    numbers: ArrayLike = ()
    scratch: int = 0


def translate(step: Step) -> CStep:
    """Return a step's code and table entries."""
    return _TRANSLATIONS[type(step)](step)


_AFFINE = Code(
    """/* Undoes a drift. Each column has a gain, a factor on one other column, and an offset. */
for (int i = 0; i < outputs; i++, number += 3)
    out[i] = in[i] * number[0] + in[integer[i]] * number[1] + number[2];""",
    130,
)


def _affine(step: Affine) -> CStep:
    return CStep(_AFFINE, step.sources, np.column_stack([step.gains, step.crosstalk, step.offsets]))


_CLASS_SHIFTS = Code(
    """/* Moves the row back by the clusters' shifts, weighted by a softmax of linear scores.
 * The sums are kept relative to the largest term so far, so that they cannot overflow. */
const int columns = integer[0], *column = integer + 2;
const $real *center = number;
$real top = -$largest, sum = 0;
number += columns;
for (int i = 0; i < outputs; i++) out[i] = 0;
for (int left = integer[1]; left > 0; left--) {
    $real score = *number++;
    for (int j = 0; j < columns; j++, number++)
        if (!isnan(in[column[j]])) score += *number * (in[column[j]] - center[j]);
    const $real ratio = exp$f(-fabs$f(score - top));
    const $real kept = score > top ? ratio : 1, added = score > top ? 1 : ratio;
    if (score > top) top = score;
    sum = sum * kept + added;
    for (int i = 0; i < outputs; i++) out[i] = out[i] * kept + added * *number++;
}
for (int i = 0; i < outputs; i++) out[i] = in[i] - out[i] / sum;""",
    700,
)


def _class_shifts(step: ClassShifts) -> CStep:
    by_cluster = np.column_stack([step.biases, step.weights.T, step.shifts])
    integers = np.append(step.weights.shape, step.sources)
    return CStep(_CLASS_SHIFTS, integers, np.append(step.center, by_cluster))


_SELECTION = Code(
    """/* Chooses columns. */
for (int i = 0; i < outputs; i++) out[i] = in[integer[i]];""",
    60,
)

_ENCODING = Code(
    f"""/* Each output has a column, a code, and whether a gap stays NaN. The code {NUMBER} copies
 * the column, {GAP} marks its gaps, and any other marks that category. */
for (int i = 0; i < outputs; i++, integer += 3) {{
    const $real value = in[integer[0]];
    if (isnan(value)) out[i] = integer[2] ? value : ($real)(integer[1] == {GAP});
    else if (integer[1] == {NUMBER}) out[i] = value;
    else out[i] = ($real)(integer[1] != {GAP} && value == ($real)integer[1]);
}}""",
    200,
)


def _encoding(step: Encoding) -> CStep:
    if (step.codes == NUMBER).all():
        return CStep(_SELECTION, step.sources)
    return CStep(_ENCODING, np.column_stack([step.sources, step.codes, step.passes_gaps]))


_SCALING = Code(
    """/* Subtracts a center and divides by a scale. Clipping keeps squares finite. */
for (int i = 0; i < outputs; i++, number += 2) {
    const $real z = (in[i] - number[0]) / number[1];
    out[i] = z > $clip ? $clip : z < -$clip ? -$clip : z;
}""",
    130,
)


def _scaling(step: Scaling) -> CStep:
    return CStep(_SCALING, numbers=np.column_stack([step.center, step.scale]))


_MEAN_IMPUTATION = Code(
    """/* Fills a gap with its column's mean. */
for (int i = 0; i < outputs; i++) out[i] = isnan(in[i]) ? number[i] : in[i];""",
    70,
)

_REGRESSION_IMPUTATION = Code(
    """/* Fills a gap with its column's mean plus a regression on a few other columns. */
const $real *weight = number + inputs;
for (int i = 0; i < outputs; i++) {
    $real estimate = number[i];
    for (int left = *integer++; left > 0; left--, integer++, weight++)
        if (!isnan(in[*integer])) estimate += *weight * (in[*integer] - number[*integer]);
    out[i] = isnan(in[i]) ? estimate : in[i];
}""",
    200,
)


def _imputation(step: Imputation) -> CStep:
    used = step.weights != 0
    if not used.any():
        return CStep(_MEAN_IMPUTATION, numbers=step.means)
    lists = [[own.sum(), *sources[own]] for sources, own in zip(step.sources, used, strict=True)]
    numbers = np.append(step.means, step.weights[used])
    return CStep(_REGRESSION_IMPUTATION, np.concatenate(lists), numbers)


_BINS = Code(
    """/* Appends a ramp for each bin, which has a column, a center, a scale and a height. */
for (int i = 0; i < inputs; i++) out[i] = in[i];
for (int i = inputs; i < outputs; i++, number += 3) {
    const $real z = (in[*integer++] - number[0]) / number[1];
    out[i] = number[2] * (z > 1 ? 1 : z < -1 ? -1 : z);
}""",
    200,
)


def _bins(step: Bins) -> CStep:
    return CStep(_BINS, step.sources, np.column_stack([step.center, step.scale, step.heights]))


_WAVES = Code(
    f"""/* Appends Fourier features. Each has a phase, and a frequency for each column. */
for (int i = 0; i < inputs; i++) out[i] = in[i];
for (int i = inputs; i < outputs; i++) {{
    $real angle = *number++;
    for (int j = 0; j < inputs; j++) angle += *number++ * in[j];
    out[i] = {Waves.amplitude}$f * cos$f(angle);
}}""",
    280,
)


def _waves(step: Waves) -> CStep:
    return CStep(_WAVES, numbers=np.column_stack([step.phases, step.frequencies.T]))


_FUNCTIONS = {
    "relu": Code("for (int i = 0; i < outputs; i++) out[i] = in[i] < 0 ? 0 : in[i];", 60),
    "tanh": Code("for (int i = 0; i < outputs; i++) out[i] = tanh$f(in[i]);", 90),
    "sigmoid": Code("for (int i = 0; i < outputs; i++) out[i] = 1 / (1 + exp$f(-in[i]));", 130),
    "silu": Code("for (int i = 0; i < outputs; i++) out[i] = in[i] / (1 + exp$f(-in[i]));", 130),
    "arcsinh": Code(
        """/* arcsinh as ln(1 + u), since avr-libc has neither asinh nor log1p. The factor
 * u / (sum - 1) corrects for the rounding of 1 + u. */
for (int i = 0; i < outputs; i++) {
    const $real size = fabs$f(in[i]);
    const $real u = size + size * size / (1 + sqrt$f(1 + size * size)), sum = 1 + u;
    const $real value = sum > 1 ? log$f(sum) * (u / (sum - 1)) : u;
    out[i] = in[i] < 0 ? -value : value;
}""",
        320,
    ),
}


def _elementwise(step: Elementwise) -> CStep:
    return CStep(_FUNCTIONS[step.function])


_DENSE = Code(
    """/* A fully connected layer. Each unit has a bias and then its weights. */
for (int i = 0; i < outputs; i++) {
    $real sum = *number++;
    for (int j = 0; j < inputs; j++) sum += *number++ * in[j];
    out[i] = sum;
}""",
    130,
)


def _dense(step: Dense) -> CStep:
    return CStep(_DENSE, numbers=np.column_stack([step.biases, step.weights.T]))


_DIAGONAL_DISTANCES = Code(
    """/* How far each diagonal Gaussian's log-density is below its peak. Each column has a mean
 * and a factor. A gap takes its column's share out of the peak. */
for (int k = 0; k < outputs; k++) {
    $real sum = 0;
    for (int i = 0; i < inputs; i++, number += 2) {
        const $real whitened = (in[i] - number[0]) * number[1];
        sum += isnan(in[i]) ? log$f(number[1]) : whitened * whitened;
    }
    out[k] = sum;
}""",
    240,
)

_FULL_DISTANCES = Code(
    """/* How far each Gaussian's log-density is below its peak: |W (in - mean)|^2, with W lower
 * triangular. Gaps are the unknowns of a least-squares problem, whose residual and QR factor
 * give the exact marginal density. Givens rotations build that factor one row of W at a time.
 * The means come first. The integer is the distance between two Ws, or 0 if they are tied. */
$real row[$scratch] = {0}, *const factor = row + inputs + 1;
int gaps = 0;
for (int i = 0; i < inputs; i++) gaps += isnan(in[i]) != 0;
for (int k = 0; k < outputs; k++) {
    const $real *mean = number + k * inputs, *entry = number + outputs * inputs + k * *integer;
    $real sum = 0, *upper;
    int a;
    for (a = 0; a < gaps * (gaps + 3) / 2; a++) factor[a] = 0;
    for (int i = 0; i < inputs; i++) {
        $real whitened = 0;
        a = 0;
        for (int j = 0; j <= i; j++, entry++) {
            if (isnan(in[j])) row[a++] = *entry;
            else whitened += *entry * (in[j] - mean[j]);
        }
        while (a < gaps) row[a++] = 0;
        row[gaps] = whitened;
        for (a = 0, upper = factor; a < gaps; upper += gaps - a++) {
            if (row[a] == 0) continue;
            const $real length = hypot$f(upper[a], row[a]);
            const $real cosine = upper[a] / length, sine = row[a] / length;
            for (int b = a; b <= gaps; b++) {
                const $real above = upper[b];
                upper[b] = cosine * above + sine * row[b];
                row[b] = cosine * row[b] - sine * above;
            }
        }
        sum += row[gaps] * row[gaps];
    }
    for (a = 0, upper = factor; a < gaps; upper += gaps - a++) sum += log$f(upper[a]);
    out[k] = sum;
}""",
    1100,
)

_COMPLETE_DIAGONAL_DISTANCES = Code(
    """/* How far each diagonal Gaussian's log-density is below its peak. Each column has a mean
 * and a factor. */
for (int k = 0; k < outputs; k++) {
    out[k] = 0;
    for (int i = 0; i < inputs; i++, number += 2) {
        const $real whitened = (in[i] - number[0]) * number[1];
        out[k] += whitened * whitened;
    }
}""",
    160,
)

_COMPLETE_FULL_DISTANCES = Code(
    """/* How far each Gaussian's log-density is below its peak: |W (in - mean)|^2, with W lower
 * triangular. The means come first. The integer is the distance between two Ws. */
for (int k = 0; k < outputs; k++) {
    const $real *mean = number + k * inputs, *entry = number + outputs * inputs + k * *integer;
    out[k] = 0;
    for (int i = 0; i < inputs; i++) {
        $real whitened = 0;
        for (int j = 0; j <= i; j++) whitened += *entry++ * (in[j] - mean[j]);
        out[k] += whitened * whitened;
    }
}""",
    280,
)


def _distances(step: Distances) -> CStep:
    if step.is_diagonal:
        code = _DIAGONAL_DISTANCES if step.handles_gaps else _COMPLETE_DIAGONAL_DISTANCES
        return CStep(code, numbers=np.dstack([step.means, step.diagonals]))
    width = step.means.shape[1]
    triangles = step.whiteners[:, np.tri(width, dtype=bool)]
    stride = 0 if step.is_tied else triangles.shape[1]
    numbers = np.append(step.means, triangles if stride else triangles[0])
    if not step.handles_gaps:
        return CStep(_COMPLETE_FULL_DISTANCES, [stride], numbers)
    return CStep(_FULL_DISTANCES, [stride], numbers, width + 1 + width * (width + 3) // 2)


_CLASS_SCORES = Code(
    """/* For each class, ln of the sum of exp(peak - distance) over its Gaussians. The sum is kept
 * relative to the largest term so far, so that it cannot underflow. */
for (int c = 0; c < outputs; c++) {
    $real top = -$largest, sum = 0;
    for (int left = *integer++; left > 0; left--) {
        const $real term = *number++ - in[*integer++];
        const $real ratio = exp$f(-fabs$f(term - top));
        sum = term > top ? sum * ratio + 1 : sum + ratio;
        if (term > top) top = term;
    }
    out[c] = top + log$f(sum);
}""",
    380,
)


def _class_scores(step: ClassScores) -> CStep:
    counted = np.insert(step.gaussians, step.bounds[:-1], np.diff(step.bounds))
    return CStep(_CLASS_SCORES, counted, step.peaks)


_TRANSLATIONS: dict[type[Step], Callable[[Any], CStep]] = {
    Affine: _affine,
    ClassShifts: _class_shifts,
    Encoding: _encoding,
    Scaling: _scaling,
    Imputation: _imputation,
    Bins: _bins,
    Waves: _waves,
    Elementwise: _elementwise,
    Dense: _dense,
    Distances: _distances,
    ClassScores: _class_scores,
}
