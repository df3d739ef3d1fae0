"""Choose the items of a target to label."""

from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._inputs.checks import check_probabilities
from .._inputs.groups import read_keys
from .._inputs.labels import factorize
from .._statistics.arrays import Floats, Indices
from .._statistics.labelling.audit import draw_audit


def select_audit(
    outputs: ArrayLike,
    n_items: int,
    *,
    by: Any = None,
    random_state: int | np.random.Generator | None = None,
) -> Indices:
    """Draw the items to label for `audit=`, so that rare outputs are seen.

    Outputs get labels in proportion to their counts, but at least the square root of an equal
    share. With probabilities, each output's labels are spread evenly over its range of confidence.
    With fewer than two labels for each output, rare outputs are not favoured.

    Parameters
    ----------
    outputs : array-like of shape (n_target_items,) or (n_target_items, n_columns)
        The target's predicted labels, such as `quantifier.predict(X)`, or its probabilities if
        the predicted label is the most probable one.
    n_items : int
        How many to draw, from each group if there are groups. A smaller group is taken whole.
    by : array-like of shape (n_target_items,), or several such columns, optional
        Each item's group. Give the same keys to `quantify`, as `by=` or `strata=`, since the
        groups are then sampled at different rates.
    random_state : int or Generator, optional

    Returns
    -------
    ndarray of int
        Positions in the target, in ascending order.

    Examples
    --------
    >>> import numpy as np
    >>> outputs = np.repeat(["common", "rare"], [990, 10])
    >>> rows = select_audit(outputs, 50, random_state=0)
    >>> np.unique(outputs[rows], return_counts=True)[1]
    array([45,  5])
    """
    if not isinstance(n_items, Integral) or isinstance(n_items, bool) or n_items < 1:
        raise ValueError(
            f"n_items is the number of items to label, a whole number from 1 up, not {n_items!r}."
        )
    codes, confidence = _decide(outputs)
    groups = np.zeros(len(codes), np.intp) if by is None else read_keys(by, len(codes), "by")[1]
    rng = np.random.default_rng(random_state)
    return np.flatnonzero(draw_audit(codes, confidence, groups, n_items, rng))


def _decide(outputs: Any) -> tuple[Indices, Floats]:
    """Each item's output, and its probability."""
    values = np.asarray(outputs)
    is_table = values.ndim == 2 and values.shape[1] > 1
    if is_table or (values.dtype.kind == "f" and (np.modf(values)[0] > 0).any()):
        probabilities = check_probabilities(values, "outputs")
        if probabilities.shape[1] == 1:
            probabilities = np.hstack([1 - probabilities, probabilities])
        return probabilities.argmax(axis=1), probabilities.max(axis=1)
    codes = factorize(outputs, "outputs")[1]
    return codes, np.ones(len(codes))
