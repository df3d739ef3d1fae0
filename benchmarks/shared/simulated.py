"""Simulated classifier outputs."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy.special import softmax


class Items(NamedTuple):
    classes: np.ndarray
    probabilities: np.ndarray
    bursts: np.ndarray

    @property
    def labels(self) -> np.ndarray:
        return self.probabilities.argmax(axis=1)

    def sizes(self, weights: np.ndarray | None = None) -> np.ndarray:
        return np.bincount(self.classes, weights, self.probabilities.shape[1])


def simulate(rng, mix, n_items, *, skill=2.0, burst=1, same_class=0.0, same_noise=0.0) -> Items:
    """Draw items whose own class's logit is `skill` standard deviations above the others.

    Within a burst, an item takes the burst's class with probability `same_class`, and the logits'
    noise has the correlation `same_noise`.
    """
    n_classes, bursts = len(mix), np.arange(n_items) // burst
    shared = rng.choice(n_classes, n_items, p=mix)[bursts]
    classes = np.where(
        rng.random(n_items) < same_class, shared, rng.choice(n_classes, n_items, p=mix)
    )
    common, own = rng.standard_normal((2, n_items, n_classes))
    logits = same_noise**0.5 * common[bursts] + (1 - same_noise) ** 0.5 * own
    logits[np.arange(n_items), classes] += skill
    return Items(classes, softmax(2 * logits, axis=1), bursts)


def join(parts: list[Items]) -> tuple[Items, np.ndarray]:
    """Put sets end to end, and say which set each item came from."""
    origin = np.repeat(np.arange(len(parts)), [len(part.classes) for part in parts])
    classes, probabilities, bursts = map(np.concatenate, zip(*parts, strict=True))
    return Items(classes, probabilities, bursts * len(parts) + origin), origin
