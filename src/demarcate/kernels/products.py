"""The two matrix products of training, blocked so that eight sums stay in registers."""

from demarcate.kernels.compilation import inlined, routine
from demarcate.kernels.lanes import Pointer, Vector, add_totals, filled


@routine
def combine(
    inputs: Pointer,
    count: int,
    weights: Pointer,
    input_step: int,
    unit_step: int,
    biased: bool,
    sums: Pointer,
    units: int,
) -> None:
    """Set sums[j] = Σᵢ inputs[i] · weights[i · input_step + j · unit_step].

    With `biased`, the weights have one more input, the constant 1.
    """
    step = unit_step
    blocked = units - units % 8
    for j in range(0, blocked, 8):
        w = weights + j * step
        s0 = s1 = s2 = s3 = s4 = s5 = s6 = s7 = filled(inputs, 0)
        if biased:
            b = w + count * input_step
            s0, s1 = filled(inputs, b[0]), filled(inputs, b[step])
            s2, s3 = filled(inputs, b[2 * step]), filled(inputs, b[3 * step])
            s4, s5 = filled(inputs, b[4 * step]), filled(inputs, b[5 * step])
            s6, s7 = filled(inputs, b[6 * step]), filled(inputs, b[7 * step])
        for i in range(count):
            x = inputs[i]
            s0 += x * w[0]
            s1 += x * w[step]
            s2 += x * w[2 * step]
            s3 += x * w[3 * step]
            s4 += x * w[4 * step]
            s5 += x * w[5 * step]
            s6 += x * w[6 * step]
            s7 += x * w[7 * step]
            w += input_step
        sums[j], sums[j + 1], sums[j + 2], sums[j + 3] = s0, s1, s2, s3
        sums[j + 4], sums[j + 5], sums[j + 6], sums[j + 7] = s4, s5, s6, s7
    for j in range(blocked, units):
        w = weights + j * step
        s0 = filled(inputs, w[count * input_step] if biased else 0.0)
        for i in range(count):
            s0 += inputs[i] * w[i * input_step]
        sums[j] = s0


@inlined
def dot(left: Pointer, right: Pointer, strips: int, stride: int) -> Vector:
    """Return the sum of left · right over strips that lie `stride` vectors apart."""
    result = filled(left, 0)
    for strip in range(strips):
        result += left[strip * stride] * right[strip * stride]
    return result


@routine
def correlate(
    inputs: Pointer,
    count: int,
    errors: Pointer,
    units: int,
    strips: int,
    stride: int,
    gradient: Pointer,
) -> None:
    """Add Σ inputs[i] · errors[j], over the rows of all strips, to gradient[i · units + j]."""
    paired, blocked = count - count % 2, units - units % 4
    for j in range(0, blocked, 4):
        for i in range(0, paired, 2):
            s0 = s1 = s2 = s3 = t0 = t1 = t2 = t3 = filled(inputs, 0)
            x, e = inputs + i, errors + j
            for _ in range(strips):
                s0 += x[0] * e[0]
                s1 += x[0] * e[1]
                s2 += x[0] * e[2]
                s3 += x[0] * e[3]
                t0 += x[1] * e[0]
                t1 += x[1] * e[1]
                t2 += x[1] * e[2]
                t3 += x[1] * e[3]
                x += stride
                e += stride
            add_totals(gradient + i * units + j, (s0, s1, s2, s3))
            add_totals(gradient + (i + 1) * units + j, (t0, t1, t2, t3))
        if paired < count:
            sums = _four_dots(errors + j, inputs + paired, strips, stride)
            add_totals(gradient + paired * units + j, sums)
    for j in range(blocked, units):
        for i in range(count):
            add_totals(gradient + i * units + j, (dot(inputs + i, errors + j, strips, stride),))


@inlined
def _four_dots(four: Pointer, one: Pointer, strips: int, stride: int) -> tuple[Vector, ...]:
    s0 = s1 = s2 = s3 = filled(four, 0)
    for _ in range(strips):
        s0 += one[0] * four[0]
        s1 += one[0] * four[1]
        s2 += one[0] * four[2]
        s3 += one[0] * four[3]
        one += stride
        four += stride
    return s0, s1, s2, s3
