"""The regressors of a recalibration, as a linear map from its coefficients to logits.

Arrays have classes in rows and items in columns, which makes sums over classes fast.
"""

from typing import NamedTuple

import numpy as np

from ..arrays import Floats, Indices
from ..threads import blocks

N_SLOPES = 3
# Probability spread over all classes before taking logarithms, since forests output exact zeros.
_SMOOTHING = 0.002
_FEWEST_ITEMS = 256  # of a block, or a product with the cross terms would mostly be reading them


class Design(NamedTuple):
    """What the regressors are made of."""

    output_classes: Indices  # of each column, or -1
    class_shares: Floats
    crossed: bool

    def blocks(self, n_items: int) -> list[slice]:
        return blocks(n_items, len(self.class_shares), _FEWEST_ITEMS)


class Regressors:
    """Coefficients are the slopes, and then for each class its bias and its cross terms."""

    def __init__(self, design: Design, probabilities: Floats) -> None:
        (n_items, n_columns), n_classes = probabilities.shape, len(design.class_shares)
        self.transforms = np.empty((N_SLOPES, n_classes, n_items))
        logarithm, tail, own = self.transforms
        if design.output_classes.tolist() == list(range(n_classes)):
            own[:] = probabilities.T
            columns: Floats = own
        else:
            columns = probabilities.T
            is_own = design.output_classes == np.arange(n_classes)[:, None]
            # The classifier says nothing of a class that has no column, so it keeps its share.
            own[:] = is_own @ columns + (design.class_shares * ~is_own.any(axis=1))[:, None]
        np.log(np.add(own, _SMOOTHING / n_classes, out=logarithm), out=logarithm)
        # log(1 - log(p)) tells 1e-10 from 1e-100, as naive Bayes needs, yet stays small.
        np.log(np.add(own, 1e-300, out=tail), out=tail)
        np.log(np.subtract(1, tail, out=tail), out=tail)
        self.roots = np.empty((1 + design.crossed * n_columns, n_items))
        self.roots[0] = 1
        np.sqrt(columns[: len(self.roots) - 1], out=self.roots[1:])
        self._flat_transforms = self.transforms.reshape(N_SLOPES, -1)

    def logits(self, coefficients: Floats) -> Floats:
        logits = np.dot(coefficients[N_SLOPES:].reshape(-1, len(self.roots)), self.roots)
        logits += (coefficients[:N_SLOPES] @ self._flat_transforms).reshape(logits.shape)
        return logits

    def softmax(self, coefficients: Floats) -> Floats:
        odds = self.logits(coefficients)
        odds -= odds.max(axis=0)
        np.exp(odds, out=odds)
        odds *= 1 / odds.sum(axis=0)
        return odds

    def gradient(self, by_logit: Floats) -> Floats:
        """Carry derivatives by the logits back to the coefficients."""
        by_slope = self._flat_transforms @ by_logit.ravel()
        return np.concatenate([by_slope, (by_logit @ self.roots.T).ravel()])

    def information(self, fitted: Floats, weighted: Floats) -> tuple[Floats, Floats]:
        """The Hessian's block for slopes and biases, and its diagonal for each class's terms.

        `weighted` is `fitted` times the items' weights.
        """
        diagonal = ((1 - fitted) * weighted) @ np.square(self.roots).T
        deviations = self.transforms - np.einsum("sxi,xi->si", self.transforms, fitted)[:, None]
        deviations *= weighted
        block = np.empty((N_SLOPES + len(fitted),) * 2)
        flat_deviations = deviations.reshape(N_SLOPES, 1, -1)
        block[:N_SLOPES, :N_SLOPES] = np.vecdot(flat_deviations, self._flat_transforms)
        block[:N_SLOPES, N_SLOPES:] = deviations @ self.roots[0]
        block[N_SLOPES:, :N_SLOPES] = block[:N_SLOPES, N_SLOPES:].T
        block[N_SLOPES:, N_SLOPES:] = -(weighted @ fitted.T)
        np.fill_diagonal(block[N_SLOPES:, N_SLOPES:], diagonal[:, 0])
        return block, diagonal.ravel()

    def curvature(self, direction: Floats, fitted: Floats, weighted: Floats) -> Floats:
        """The Hessian times a direction."""
        change = self.logits(direction)
        change -= np.einsum("xi,xi->i", change, fitted)
        change *= weighted
        return self.gradient(change)
