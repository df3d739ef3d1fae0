"""The arrays of a result, their intervals and their table."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import wraps
from typing import TYPE_CHECKING, Any, TypeVar, cast

import numpy as np
from numpy.typing import NDArray

from .._inputs.checks import check_option, is_population, normal_quantile
from .._inputs.groups import Groups
from .._inputs.labels import Labels
from .._statistics import intervals
from .._statistics.arrays import Floats, Indices, ratio
from .._statistics.by_group import MOST_KEPT
from .._statistics.intervals.covariance import covariance
from .._statistics.intervals.performance import METRICS
from .._statistics.intervals.request import Request
from .._statistics.methods.correct import Settings
from .._statistics.methods.estimate import Estimate
from .._statistics.methods.shrinkage import shrinkage_weights
from .._statistics.threads import runs
from .formatting import Table, tidy_frame
from .performance import metric_frame, metric_limits, metric_values
from .printed import Printed
from .summary import describe_method, summarise

if TYPE_CHECKING:
    import pandas as pd

_QUANTITIES = ("class_sizes", "proportions", "error_decomposition", "error_rates")

Answer = TypeVar("Answer", bound=Callable[..., Any])


def _in_parts(answer: Answer) -> Answer:
    """Where the groups' tables are large, answer for a few groups at a time."""

    @wraps(answer)
    def joined(result: "CorrectedSizes", **options: Any) -> Any:
        estimate, positions = result._estimate, result._positions
        cells = estimate.target.tally.counts[0].size * estimate.sizes.shape[1]
        if len(estimate.sizes) <= max(MOST_KEPT // cells, 1):
            return answer(result, **options)
        if result._groups is None:
            return answer(result._part(positions), **options)

        answers = None
        for groups in runs(len(positions), MOST_KEPT // (4 * cells)):  # cells have many terms
            own = answer(result._part(positions[groups]), **options)
            answers = np.empty((len(positions), *own.shape[1:])) if answers is None else answers
            answers[groups] = own
        return answers

    return cast(Answer, joined)


@dataclass(frozen=True, eq=False, repr=False)
class CorrectedSizes(Printed):
    """The part of a `Quantification` that describes its groups as they are."""

    _estimate: Estimate
    _settings: Settings
    _classes: Labels
    _outputs: Labels
    _groups: Groups | None
    _position: int = 0  # without groups, the one row of the estimate that this is

    @property
    def classes(self) -> Labels:
        """The true classes, which arrays follow."""
        return self._classes.copy()

    @property
    def outputs(self) -> Labels:
        """The classes, followed by any outputs that are no class."""
        return self._outputs.copy()

    @property
    def index(self) -> Labels | None:
        """The sorted keys of the groups (tuples for several columns), or None without groups."""
        return None if self._groups is None else self._groups.index.copy()

    @property
    def output_counts(self) -> Floats:
        """The uncorrected counts, of shape (n_outputs,)."""
        return self._own(self._estimate.output_counts)

    @property
    def class_sizes(self) -> Floats:
        """The corrected counts, of shape (n_classes,): never negative, with the right total."""
        return self._own(self._shrunk(self._estimate.sizes, self._estimate.output_counts))

    @property
    def proportions(self) -> Floats:
        """The class sizes as shares, or NaN for an empty target."""
        return ratio(self.class_sizes, self._own(self._estimate.total), np.nan)

    @property
    @_in_parts
    def error_decomposition(self) -> Floats:
        """How many items of each true class got each output, of shape (n_classes, n_outputs)."""
        cells = self._estimate.decomposition[self._positions]
        raw = self._estimate.output_counts[self._positions, None] * np.eye(*cells.shape[1:])
        return self._shrunk(cells, raw, self._positions)[self._among_positions].copy()

    @property
    @_in_parts
    def error_rates(self) -> Floats:
        """The shares of each true class that get each output, of shape (n_classes, n_outputs).

        For reclassification and audits, the shares of each output that are of each class.
        `precision` and `recall` mean the same under every method.
        """
        rates, n_groups = self._estimate.error_rates, len(self._estimate.sizes)
        return self._own(np.broadcast_to(rates, (n_groups, *rates.shape[1:])))

    @property
    @_in_parts
    def standard_errors(self) -> Floats:
        """Of the class sizes. Unlike the intervals, they ignore errors that were never seen."""
        return self._own(self._estimate.standard_errors)

    @property
    @_in_parts
    def covariance(self) -> Floats:
        """Of the class sizes, of shape (n_classes, n_classes). See `draws` for that of groups."""
        return self._own(covariance(self._estimate, False))

    @property
    def precision(self) -> Floats:
        """The share of each class's outputs that are right: a map's user's accuracy."""
        return self._metric("precision")

    @property
    def recall(self) -> Floats:
        """The share of each class that is output as such: a map's producer's accuracy.

        It warns where this is only the test set's, by assumption.
        """
        return self._metric("recall")

    @property
    def f1(self) -> Floats:
        """The harmonic mean of `precision` and `recall`."""
        return self._metric("f1")

    @property
    def accuracy(self) -> Any:
        """The share of all items whose output is right: a map's overall accuracy."""
        return self._metric("accuracy")

    @property
    def unconstrained_class_sizes(self) -> Floats:
        """The unbiased solution, which can be negative."""
        return self._own(self._estimate.unconstrained)

    @property
    @_in_parts
    def drift_pvalue(self) -> Any:
        """Small if the outputs fit no mix of the test set's classes; NaN if it cannot be tested."""
        return self._own(self._estimate.drift_pvalues)

    @_in_parts
    def confidence_intervals(
        self,
        *,
        confidence_level: float = 0.95,
        of: str = "class_sizes",
        scope: str = "sample",
        method: str = "sample_to_sample",
        random_state: int | np.random.Generator | None = None,
    ) -> Floats:
        """Intervals that allow for the noise in both the test set and the target.

        Parameters
        ----------
        confidence_level : float
        of : str
            "class_sizes", "proportions", "error_decomposition", "error_rates", "precision",
            "recall", "f1" or "accuracy".
        scope : {"sample", "population"}
            The target set itself, or what it was drawn from (scaled to the target's size).
        method : {"sample_to_sample", "fieller", "bootstrap", "simulation"}
            The default is in closed form, and alone allows for errors that the test set happens
            to lack, for drift, and for strata, clusters and audits. "fieller" is the paper's
            formula for two classes, from the label matrix. "bootstrap" redraws both sets, and
            "simulation" draws normal error rates; where classes cannot be told apart, these two
            give the default's intervals.
        random_state : int or Generator, optional
            For "bootstrap" and "simulation".

        Returns
        -------
        ndarray
            The shape of `of`, with a last axis of (low, high).
        """
        z = normal_quantile(confidence_level)
        check_option(of, "of", (*_QUANTITIES, *METRICS))
        check_option(method, "method", tuple(intervals.METHODS))
        quantity, population = of.replace("proportions", "class_sizes"), is_population(scope)
        if of in METRICS:
            limits = metric_limits(self._estimate, self._settings, of, z, population, method)
            return self._own(limits)
        request = Request(quantity, z, population, self._rows, random_state)
        low, high = intervals.METHODS[method](self._estimate, request)
        if self._groups is None:
            low, high = low[0], high[0]

        # An interval holds its estimate, and stays within what is possible.
        centre, total = getattr(self, quantity), self._own(self._estimate.total)
        most: Floats | float = total
        if of == "error_decomposition":
            most = total[..., None] if population else self.output_counts[..., None, :]
        elif of == "error_rates":
            most = 1.0
        low = np.clip(np.minimum(low, centre), 0, most)
        limits = np.stack([low, np.maximum(np.minimum(high, most), centre)], axis=-1)
        return ratio(limits, total[..., None], np.nan) if of == "proportions" else limits

    def performance(
        self, *, confidence_level: float = 0.95, scope: str = "sample"
    ) -> "pd.DataFrame":
        """A tidy pandas frame of `precision`, `recall`, `f1` and `accuracy`.

        Its column "basis" says whether each is measured, modelled, assumed, or implied by what is
        assumed.
        """
        z, population = normal_quantile(confidence_level), is_population(scope)
        about = self._groups, self._classes, self._rows
        return metric_frame(self._estimate, self._settings, *about, z, population)

    def to_frame(self, *, confidence_level: float = 0.95, scope: str = "sample") -> "pd.DataFrame":
        """A tidy pandas frame, with a row for each group and class."""
        limits = self.confidence_intervals(confidence_level=confidence_level, scope=scope)
        values = {
            "output_count": self.output_counts[..., : len(self.classes)],
            "class_size": self.class_sizes,
            "low": limits[..., 0],
            "high": limits[..., 1],
            "standard_error": self._scoped_errors(population=is_population(scope)),
            "proportion": self.proportions,
            "drift_pvalue": np.expand_dims(self.drift_pvalue, -1),
        }
        return tidy_frame(self._groups, self.classes, values)

    @property
    def _rows(self) -> slice:
        n_rows = 1 if self._groups is None else len(self._groups)
        return slice(self._position, self._position + n_rows)

    @property
    def _positions(self) -> Indices:
        return self._position + np.arange(len(self._groups or ()) or 1)

    @property
    def _among_positions(self) -> int | slice:
        """This result's part of an array that follows `_positions`."""
        return 0 if self._groups is None else slice(len(self._groups))

    def _part(self, positions: Indices) -> "CorrectedSizes":
        groups = None if self._groups is None else self._groups.part(positions)
        return replace(self, _estimate=self._estimate.part(positions), _groups=groups, _position=0)

    @_in_parts
    def _scoped_errors(self, *, population: bool) -> Floats:
        return self._own(self._estimate.linear(population=population).standard_error)

    def _own(self, values: NDArray[Any]) -> NDArray[Any]:
        return values[self._position if self._groups is None else self._rows].copy()

    def _metric(self, name: str) -> Any:
        return self._own(metric_values(self._estimate, self._settings, name))

    def _shrunk(
        self, corrected: Floats, raw: Floats, rows: Indices | slice = slice(None)
    ) -> Floats:
        """Both have a first axis that follows these rows of the estimate."""
        weights = shrinkage_weights(self._estimate, self._settings.shrinkage)
        if weights is None:
            return corrected
        weights = weights[rows] if corrected.ndim == weights.ndim else weights[rows, None]
        return (1 - weights) * corrected + weights * raw

    def _notes(self) -> list[str]:
        return describe_method(self._estimate, self._settings, self._rows)

    def _table(self) -> Table:
        return summarise(self, self._notes())
