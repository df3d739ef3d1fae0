"""Fit non-negative class shares to observed outputs, for many groups at once."""

from collections.abc import Callable

import numpy as np

from .arrays import Floats, Indices, batches, multiply, of_groups

# Given the expected outputs of some groups and those groups' positions: the loss of each output,
# and its first and second derivatives.
Loss = Callable[[Floats, Indices], tuple[Floats, Floats, Floats]]

_TOLERANCE = 1e-11
_MAX_STEPS = 200
_MAX_HALVINGS = 50
# Levenberg's damping. It fades faster than the gradient, so convergence stays quadratic.
_DAMPING, _DAMPING_POWER, _LEAST_DAMPING = 0.01, 1.5, 1e-13
_ROUNDING = 1e-14  # a rise in the loss that does not count


def minimise(
    loss: Loss, rates: Floats, start: Floats, pull: tuple[Floats, Floats] | None = None
) -> Floats:
    """Minimise a convex `loss(rates.T @ shares)` over `shares >= 0`.

    `pull = (matrix, centre)` adds `(shares - centre) @ matrix @ (shares - centre) / 2`. The method
    is Bertsekas's (1982) projected Newton, damped where the loss is flat.
    """
    shares = start.copy()
    n_classes, n_outputs = rates.shape[1:]

    def evaluate(point: Floats, groups: Indices) -> tuple[Floats, Floats, Floats]:
        own_rates = of_groups(rates, groups)
        losses, slopes, curvatures = loss(multiply(own_rates.mT, point), groups)
        value, gradient = losses.sum(axis=1), multiply(own_rates, slopes)
        if pull is not None:
            force = multiply(of_groups(pull[0], groups), point - pull[1])
            value, gradient = value + (force * (point - pull[1])).sum(axis=1) / 2, gradient + force
        return value, gradient, curvatures

    for batch in batches(len(shares), n_classes * n_outputs):
        groups: Indices = np.arange(len(shares))[batch]
        point = shares[groups]
        state = evaluate(point, groups)
        for _ in range(_MAX_STEPS):
            error = np.abs(np.where(point > 0, state[1], np.minimum(state[1], 0))).max(axis=1)
            going = error > _TOLERANCE
            if not going.any():
                break
            groups, point, error = groups[going], point[going], error[going]
            value, gradient, curvatures = (part[going] for part in state)

            stiffness = None if pull is None else of_groups(pull[0], groups)
            damping = _DAMPING * np.minimum(error, 1)[:, None] ** _DAMPING_POWER + _LEAST_DAMPING
            step = _projected_step(
                point, gradient, of_groups(rates, groups), curvatures, stiffness, damping
            )

            trial = np.maximum(point + step, 0)
            state = evaluate(trial, groups)
            for _ in range(_MAX_HALVINGS):
                worse = np.flatnonzero(state[0] > value + _ROUNDING * (1 + np.abs(value)))
                if not len(worse):
                    break
                step[worse] /= 2
                trial[worse] = np.maximum(point[worse] + step[worse], 0)
                for part, update in zip(state, evaluate(trial[worse], groups[worse]), strict=True):
                    part[worse] = update
            shares[groups] = point = trial
    return shares


def _projected_step(
    point: Floats,
    gradient: Floats,
    rates: Floats,
    curvatures: Floats,
    stiffness: Floats | None,
    damping: Floats,
) -> Floats:
    """Send to zero the shares that are heading there, and take Newton's step in the others."""
    own = multiply(rates**2, curvatures)
    if stiffness is not None:
        own += np.diagonal(stiffness, axis1=1, axis2=2)
    free = point * own > gradient
    moving = np.flatnonzero(free.any(axis=0))  # with many absent classes, a far smaller system
    free, scaled = free[:, moving], rates[:, moving] * np.sqrt(curvatures)[:, None, :]
    hessian = scaled @ scaled.mT
    if stiffness is not None:
        hessian += stiffness[:, moving[:, None], moving]
    hessian *= free[:, :, None] & free[:, None, :]
    diagonal = np.arange(len(moving))
    hessian[:, diagonal, diagonal] = np.where(free, own[:, moving] * (1 + damping), 1)
    step = -point
    goal = np.where(free, gradient[:, moving], point[:, moving])
    step[:, moving] = -np.linalg.solve(hessian, goal[..., None])[..., 0]
    return step
