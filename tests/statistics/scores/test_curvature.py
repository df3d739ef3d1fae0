"""The recalibration's Hessian, against its definition."""

import numpy as np
from numpy.testing import assert_allclose

from skbiascorr._statistics.scores.curvature import hessian


def test_hessian_sums_the_covariance_of_each_items_regressors():
    rng = np.random.default_rng(0)
    n_items = 600
    transforms, roots = rng.normal(size=(3, 4, n_items)), rng.random((5, n_items))
    fitted, weights = rng.dirichlet(np.ones(4), n_items).T, rng.random(n_items)
    expected = 0
    for i, shares in enumerate(fitted.T):
        regressors = np.hstack([transforms[..., i].T, np.eye(4), np.kron(np.eye(4), roots[:, i])])
        expected += weights[i] * np.cov(regressors.T, aweights=shares, bias=True)
    assert_allclose(hessian(transforms, roots, fitted, weights), expected, atol=1e-10)
