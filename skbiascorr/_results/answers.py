"""The estimates and intervals of all groups, computed once and when first asked for."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from .._inputs.checks import MAX_CELLS
from .._model.corrector import Corrected, Corrector
from .._statistics.arrays import Floats, ratio
from .._statistics.intervals import fieller, resampling
from .._statistics.methods import correct as correction
from .._statistics.methods.inversion import Inversion
from .._statistics.methods.reclassification import Reclassification
from .._statistics.target import Target


@dataclass(frozen=True)
class Answers:
    """Arrays have a first axis of groups, and intervals a last axis of (low, high)."""

    corrector: Corrector
    corrected: Corrected
    _closed_forms: dict[tuple[str, float, bool], Floats] = field(default_factory=dict)

    @property
    def target(self) -> Target:
        return self.corrected.target

    @cached_property
    def shrinkage(self) -> Floats | None:
        """The weight on each group's raw counts. An audit's labels are never overruled."""
        if self.corrector.shrinkage == 0 or self.target.audited:
            return None
        return correction.shrinkage_weights(self.corrected.estimate, self.corrector.shrinkage)

    @cached_property
    def class_sizes(self) -> Floats:
        estimate, weight = self.corrected.estimate, self.shrinkage
        if weight is None:
            return estimate.sizes
        return (1 - weight) * estimate.sizes + weight * estimate.output_counts

    @cached_property
    def proportions(self) -> Floats:
        return ratio(self.class_sizes, self.corrected.estimate.total, np.nan)

    @cached_property
    def error_decomposition(self) -> Floats:
        estimate, weight = self.corrected.estimate, self.shrinkage
        if weight is None:
            return estimate.decomposition
        raw = estimate.output_counts[:, None, :] * np.eye(estimate.sizes.shape[1])
        return (1 - weight[..., None]) * estimate.decomposition + weight[..., None] * raw

    @cached_property
    def error_rates(self) -> Floats:
        rates = self.corrected.estimate.error_rates
        return np.broadcast_to(rates, (len(self.class_sizes), *rates.shape[1:]))

    def intervals(
        self, of: str, z: float, population: bool, method: str, random_state: Any, rows: slice
    ) -> Floats:
        """Intervals for some groups, holding their estimates and kept to what is possible."""
        estimate = self.corrected.estimate
        quantity = "class_sizes" if of == "proportions" else of
        if method == "fieller":
            limits = self._fieller(quantity, z, population)[:, rows]
        elif method == "sample_to_sample" or estimate.confounded.any():
            limits = self._closed_form(quantity, z, population)[:, rows]
        else:
            limits = self._resampled(quantity, z, population, method, random_state, rows)

        centre, total = getattr(self, quantity)[rows], estimate.total[rows]
        most: Floats | float = total
        if of == "error_decomposition":
            most = total[..., None] if population else estimate.output_counts[rows, None]
        elif of == "error_rates":
            most = 1.0
        low = np.clip(np.minimum(limits[0], centre), 0, most)
        high = np.maximum(np.minimum(limits[1], most), centre)
        intervals = np.stack([low, high], axis=-1)
        return ratio(intervals, total[..., None], np.nan) if of == "proportions" else intervals

    def _closed_form(self, quantity: str, z: float, population: bool) -> Floats:
        key, estimate = (quantity, z, population), self.corrected.estimate
        if key not in self._closed_forms:
            self._closed_forms.clear()  # one entry serves a loop over the groups
            self._closed_forms[key] = (
                estimate.rate_limits(z, population)
                if quantity == "error_rates"
                else estimate.limits(quantity == "error_decomposition", z, population)
            )
        return self._closed_forms[key]

    def _fieller(self, quantity: str, z: float, population: bool) -> Floats:
        sample, tally = self.corrector.sample, self.target.tally
        self._check_plain_design("fieller")
        if sample.shape != (2, 2) and quantity != "error_rates":
            raise ValueError(
                'method="fieller" needs two classes and two outputs. The default, '
                '"sample_to_sample", extends it to any number.'
            )
        if self.corrected.method == "reclassification":
            raise ValueError(
                'method="fieller" gives the intervals of the misclassification method, not of '
                'reclassification. Use the default, "sample_to_sample".'
            )
        item_size = self.corrected.estimate.item_size
        sizes = correction.invert_labels(sample, self.target).sizes / item_size
        variances = fieller.rate_variances(sample.rates, sample.sizes, sizes, population)
        if quantity == "error_rates":
            return fieller.rate_limits(sample.rates, variances, z)
        arguments = sample.rates, variances, tally.counts[:, 0] / item_size, z, population
        if quantity == "class_sizes":
            return fieller.size_limits(*arguments) * item_size
        return fieller.cell_limits(*arguments) * item_size[..., None]

    def _resampled(
        self, quantity: str, z: float, population: bool, method: str, random_state: Any, rows: slice
    ) -> Floats:
        estimate, sample = self.corrected.estimate, self.corrector.sample
        self._check_plain_design(method)
        if resampling.N_DRAWS * sample.confusion.size > MAX_CELLS / 4:
            raise ValueError(
                f'method="{method}" would need too much memory for {sample.shape[0]} classes. Use '
                'the default, "sample_to_sample".'
            )
        if isinstance(estimate, Reclassification) and estimate.sample.scores is not None:
            raise ValueError(
                f'method="{method}" does not cover reclassification from probabilities. Use the '
                'default, "sample_to_sample".'
            )
        assert isinstance(estimate, Inversion | Reclassification)
        # Every group starts from one seed, so it gets what it would get alone.
        seed = int(np.random.default_rng(random_state).integers(2**63))
        deviate = resampling.bootstrap if method == "bootstrap" else resampling.simulation
        groups = range(len(estimate.sizes))[rows]
        limits = np.empty((2, *getattr(self, quantity)[rows].shape))
        for position, group in enumerate(groups):
            draws = resampling.redraw(estimate, group, deviate, seed, population)
            limits[:, position] = resampling.percentile_limits(getattr(draws, quantity), z)
        return limits

    def _check_plain_design(self, method: str) -> None:
        sample, target = self.corrector.sample, self.target
        for name, is_used in (
            ("audit", target.audited),
            ("strata", sample.strata is not None),
            ("clusters", sample.clusters is not None or target.clustered),
        ):
            if is_used:
                raise ValueError(
                    f'method="{method}" does not allow for {name}. Use the default, '
                    '"sample_to_sample".'
                )
