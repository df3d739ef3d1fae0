"""The fit beside a general optimiser of the same posterior."""

import numpy as np
from numpy.testing import assert_allclose
from scipy.optimize import minimize
from scipy.special import log_softmax, softmax

from skbiascorr._statistics.groups.context import Context
from skbiascorr._statistics.groups.fitting import fit_groups
from skbiascorr._statistics.groups.rows import Rows


def test_the_fit_is_the_mode_of_the_posterior():
    rng, n_groups, k = np.random.default_rng(0), 6, 3
    groups, context = np.arange(360) % n_groups, rng.normal(0, 0.7, (n_groups, k))
    q = rng.dirichlet(np.ones(k), len(groups))
    logits = np.log(q) + (0.5 * context + rng.normal(0, 0.8, context.shape))[groups]
    classes = (logits + rng.gumbel(size=logits.shape)).argmax(axis=1)
    exact = Context.of_arrays(softmax(context, axis=1), context, np.zeros((n_groups, k, k)))
    model = fit_groups(classes, Rows(q, groups, np.ones(len(groups))), exact)

    def unpack(values):
        (a, slope), b, slopes, u = np.split(values, [2, 2 + k, 2 + 2 * k])
        u = u.reshape(n_groups, k + 1)
        penalty = ((a - 1) / 0.3) ** 2 + ((slope - 0.3) / 0.25) ** 2
        penalty += b @ b / 0.5**2 + slopes @ slopes / 0.25**2
        penalty += (u**2 / np.outer(model.scales, model.variances)).sum()
        return u + np.column_stack([b + (slope + slopes) * context, np.full(n_groups, a)]), penalty

    def loss(values):
        coefficients, penalty = unpack(values)
        own = coefficients[groups]
        fitted = log_softmax(own[:, -1:] * np.log(q) + own[:, :-1], axis=1)
        return penalty / 2 - fitted[np.arange(len(groups)), classes].sum()

    mode, _ = unpack(minimize(loss, np.zeros(2 + 2 * k + n_groups * (k + 1))).x)
    assert_allclose(model.own_groups().coefficients(), mode, atol=0.005)
