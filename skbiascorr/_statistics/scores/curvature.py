"""The whole Hessian of the recalibration's loss, for test sets large enough to repay forming it."""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

_BLOCK_ITEMS = 512  # few enough for a block's temporaries to stay in the processor's cache


def hessian(transforms: Floats, roots: Floats, fitted: Floats, weights: Floats) -> Floats:
    """The weighted sum over items of the covariance of their regressors under `fitted`.

    `transforms` is (slopes, classes, items), `roots` (columns, items), `fitted` (classes, items).
    The coefficients are the slopes, then the biases, then each class's cross terms.
    """
    n_slopes, n_classes, n_items = transforms.shape
    # Where each class's bias and cross terms stand among the coefficients.
    cross_terms = n_classes + np.arange(n_classes * len(roots)).reshape(n_classes, -1)
    own = n_slopes + np.column_stack([np.arange(n_classes), cross_terms])
    total = np.zeros((n_slopes + own.size,) * 2)
    moments = np.zeros((n_classes, n_slopes + own.shape[1], own.shape[1]))
    products_of_means = np.zeros((own.size, own.size))
    for start in range(0, n_items, _BLOCK_ITEMS):
        block = slice(start, start + _BLOCK_ITEMS)
        shares, shared = fitted[:, block], transforms[..., block]
        regressors = np.vstack([np.ones(shares.shape[1]), roots[:, block]])
        centred = shared - np.einsum("sxi,xi->si", shared, shares)[:, None]
        weighted = centred * (shares * weights[block])
        means = shares[:, None] * regressors * np.sqrt(weights[block])
        flat_means = means.reshape(own.size, -1)

        total[:n_slopes, :n_slopes] += np.tensordot(weighted, centred, ((1, 2), (1, 2)))
        moments[:, :n_slopes] += (weighted @ regressors.T).swapaxes(0, 1)
        moments[:, n_slopes:] += means @ (regressors * np.sqrt(weights[block])).T
        products_of_means += flat_means @ flat_means.T

    total[:n_slopes, own] = moments[:, :n_slopes].swapaxes(0, 1)
    total[n_slopes:, :n_slopes] = total[:n_slopes, n_slopes:].T
    total[own[:, :, None], own[:, None, :]] = moments[:, n_slopes:]
    total[np.ix_(own.ravel(), own.ravel())] -= products_of_means
    return total
