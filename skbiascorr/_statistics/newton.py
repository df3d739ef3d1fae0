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

            own_rates = of_groups(rates, groups)
            hessian = (own_rates * curvatures[:, None, :]) @ own_rates.mT
            if pull is not None:
                hessian += of_groups(pull[0], groups)
            step = _projected_step(point, gradient, hessian, np.minimum(error, 1))

            trial = np.maximum(point + step, 0)
            state = evaluate(trial, groups)
            for _ in range(_MAX_HALVINGS):
                worse = np.flatnonzero(state[0] > value + 1e-14 * (1 + np.abs(value)))
                if not len(worse):
                    break
                step[worse] /= 2
                trial[worse] = np.maximum(point[worse] + step[worse], 0)
                for part, update in zip(state, evaluate(trial[worse], groups[worse]), strict=True):
                    part[worse] = update
            shares[groups] = point = trial
    return shares


def _projected_step(point: Floats, gradient: Floats, hessian: Floats, error: Floats) -> Floats:
    """Send to zero the shares that are heading there, and take Newton's step in the others."""
    diagonal = np.arange(point.shape[1])
    curvature = hessian[:, diagonal, diagonal]
    free = point * curvature > gradient
    hessian *= free[:, :, None] & free[:, None, :]
    damping = 0.01 * error[:, None] ** 1.5 + 1e-13
    hessian[:, diagonal, diagonal] = np.where(free, curvature * (1 + damping), 1)
    return -np.linalg.solve(hessian, np.where(free, gradient, point)[..., None])[..., 0]
