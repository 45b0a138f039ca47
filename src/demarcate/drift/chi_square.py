"""The tail of the χ² distribution, for the few degrees of freedom that a `Reference` has.

Every prediction checks for drift, and importing SciPy's would take a seventh of a short command.
"""

import math

import numpy as np


def chi_square_tail(freedom: np.ndarray, x: np.ndarray) -> np.ndarray:
    """Return the chance of x or more, for whole degrees of freedom from 1.

    With a = freedom / 2 and h = x / 2 it is the regularised gamma function Q(a, h). That follows
    from Q(0, h) = 0 or Q(½, h) = erfc √h by Q(a + 1, h) = Q(a, h) + hᵃ e⁻ʰ / Γ(a + 1).
    """
    h, is_odd = np.maximum(x, 0) / 2, freedom % 2 == 1
    tail, roots = np.zeros(len(h)), np.sqrt(h[is_odd])
    tail[is_odd] = np.fromiter(map(math.erfc, roots.tolist()), float, len(roots))
    a, term = is_odd / 2, np.exp(-h)
    term[is_odd] *= roots / math.gamma(1.5)
    for _ in range(freedom.max(initial=0) // 2):
        a += 1
        tail += term * (2 * a <= freedom)
        term *= h / a
    return np.minimum(tail, 1)
