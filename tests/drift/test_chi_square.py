import numpy as np
from scipy.stats import chi2

from demarcate.drift.chi_square import chi_square_tail
from demarcate.drift.reference import MOST_COLUMNS


def test_the_tail_is_scipys():
    x = np.array([-1e-12, 0, *np.geomspace(1e-9, 1200, 200), 1e14])
    freedom, x = map(np.ravel, np.meshgrid(np.arange(1, MOST_COLUMNS + 1), x))
    np.testing.assert_allclose(chi_square_tail(freedom, x), chi2.sf(x, freedom), rtol=1e-11)
