"""How the sampling of both sets changes the variance of an inverted estimate."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..amounts import Features
from ..arrays import Floats, batches, multiply, of_groups, ratio
from ..design_effects import Clustering, labelled_clustering, sum_clusters, target_clustering
from ..target import Target

_NO_EFFECT = np.ones((1, 1))


@dataclass(frozen=True)
class Design:
    """Design effects (Kish 1965), which broadcast to (groups, classes)."""

    features: Features
    inverse: Floats
    sizes: Floats
    item_size: Floats
    class_item_sizes: Floats
    target: Target
    stratum: int

    @cached_property
    def variances(self) -> Floats:
        return self.features.variances(self.inverse)

    @property
    def test_effect(self) -> Floats:
        """Of the test set's weights and clusters."""
        return self._test[0]

    @property
    def target_effect(self) -> Floats:
        """Of the target's clusters, on the classifier's errors."""
        return self._target[0]

    @property
    def population_effect(self) -> Floats:
        """Of the target's clusters, on its true class sizes."""
        return self._target[1]

    def contrast_variance(self, coefficients: Floats, sizes: Floats) -> tuple[Floats, Floats]:
        """The test set's variance in `coefficients @ sizes`, and its clusters' effect on that."""
        sample = self.features.sample
        used = np.flatnonzero(coefficients)
        shifts = coefficients[used, None] * sizes[used]
        reach = shifts.sum(axis=0)[sample.classes, None]
        if len(self.inverse) == 1:
            moves = reach * self.features.residuals(self.inverse, slice(None))[0]
        else:
            moves = np.zeros((len(sample.classes), sample.shape[0]))
            for batch in batches(len(used), moves.size):
                residuals = self.features.residuals(self.inverse, used[batch])
                moves += np.einsum("gi,gic->ic", shifts[batch][:, sample.classes], residuals)
        reach = np.abs(reach) + 1e-9
        variance, clustering = self._measure((moves / reach)[None], reach.T * sample.leverage)
        effect = np.ones_like(variance) if clustering is None else clustering.effect
        return (variance * effect)[0], effect[0]

    def _measure(self, residuals: Floats, reach: Floats) -> tuple[Floats, Clustering | None]:
        """The variance of `sum(reach * residuals)` over independent rows, and their clustering."""
        sample = self.features.sample
        residuals, reach = np.broadcast_arrays(residuals, reach[..., None])
        variance = sample.counts @ (reach * residuals) ** 2
        if sample.clusters is None:
            return variance, None
        residuals, reach = (
            part.swapaxes(0, 1).reshape(len(sample.classes), -1) for part in (residuals, reach)
        )
        clustering = labelled_clustering(residuals, reach, sample.clusters, None, 1)
        return variance, Clustering(*(part.reshape(variance.shape) for part in clustering))

    @cached_property
    def _test(self) -> tuple[Floats, Clustering | None]:
        sample = self.features.sample
        if sample.weights is None and sample.clusters is None:
            return _NO_EFFECT, None
        sizes = self.sizes + 1e-9 * self.item_size
        measured = [
            self._measure(
                self.features.residuals(self.inverse, groups),
                sizes[groups][:, sample.classes] * sample.leverage,
            )
            for groups in batches(len(sizes), len(sample.classes) * sample.shape[0])
        ]
        weighted = np.concatenate([variance for variance, _ in measured])
        plain = multiply(self.variances, sizes**2 / sample.sizes)
        steadying = (sizes / sample.sizes).max(axis=1, keepdims=True) ** 2 / 4
        effect = (weighted + steadying) / (plain + steadying)
        if sample.worth is not None:  # borrowed rows are numerous, but not that informative
            effect = np.maximum(effect, 1)
        parts = [clustering for _, clustering in measured if clustering is not None]
        if not parts:
            return effect, None
        clustering = Clustering(*(np.concatenate(sums) for sums in zip(*parts, strict=True)))
        return effect * clustering.effect, clustering

    @cached_property
    def _target(self) -> tuple[Floats, Floats]:
        if not self.target.clustered:
            return _NO_EFFECT, _NO_EFFECT
        sums, groups, strata = sum_clusters(self.target, self.features.target_sums)
        sums, groups = sums[strata == self.stratum], groups[strata == self.stratum]
        amounts = [
            multiply(of_groups(self.inverse, groups[batch]), sums[batch])
            for batch in batches(len(sums), self.inverse[:1].size)
        ]
        total = self.sizes.sum(axis=1, keepdims=True)
        errors = multiply(self.variances, self.class_item_sizes * self.sizes)
        mix = self.item_size * self.sizes * (1 - ratio(self.sizes, total))
        overall = target_clustering(
            np.concatenate(amounts), sums.sum(axis=1), groups, self.item_size * total, errors + mix
        )

        # The target shows errors and true classes only together. A clustered test set tells how
        # far errors cluster; failing that, blame them for all of it.
        excess = (overall.effect - 1) * overall.within
        on_errors = np.minimum(1 + ratio(excess, errors, np.inf), overall.size)
        if self._test[1] is not None:
            on_errors = self._test[1].effect_in_clusters_of(overall.size, on_errors)
        on_mix = 1 + ratio(excess - (on_errors - 1) * errors, mix, np.inf)
        return on_errors, np.clip(on_mix, overall.effect, overall.size)
