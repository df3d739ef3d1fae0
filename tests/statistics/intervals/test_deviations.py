"""Each way of drawing a sample's mean has that mean's covariance."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from skbiascorr._statistics.intervals.resampling import bootstrap, simulation


@pytest.mark.parametrize("deviate", [bootstrap, simulation])
@pytest.mark.parametrize(("n_rows", "size"), [(10, 30), (800, 300), (100, 5000)])
@pytest.mark.parametrize("concentration", [None, 1.0], ids=["equal rows", "unequal rows"])
def test_deviations_have_the_covariance_of_a_mean(deviate, n_rows, size, concentration):
    rng = np.random.default_rng(0)
    shares = np.full(n_rows, 1 / n_rows)
    if concentration:
        shares = rng.dirichlet(np.full(n_rows, concentration))
    values = rng.normal(5, 1, (n_rows, 3)).cumsum(axis=1)
    expected = np.cov(values.T, aweights=shares, bias=True) / size
    whitened = np.linalg.solve(np.linalg.cholesky(expected), deviate(rng, shares, values, size).T)
    # With 2,000 draws, these are over four standard errors.
    assert_allclose(whitened.mean(axis=1), 0, atol=0.1)
    assert_allclose(np.cov(whitened), np.eye(3), atol=0.14)
