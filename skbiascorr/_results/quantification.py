"""The answer: corrected class sizes, and everything that follows from them."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from .._inputs.checks import check_option, is_population, normal_quantile
from .._inputs.goals import read_goal
from .._inputs.groups import Groups
from .._inputs.labels import Labels
from .._statistics import intervals
from .._statistics.arrays import Floats, Indices, ratio
from .._statistics.intervals.request import Request
from .._statistics.methods.correct import Settings, correct
from .._statistics.methods.estimate import Estimate
from .._statistics.methods.shrinkage import shrinkage_weights
from .._statistics.review.relabelling import item_probabilities, relabel
from .._version import Versioned
from .auditing import plan_audit, select_audit
from .contrast import Contrast, change, trend
from .diagnostics import warn_of_drift
from .formatting import Table, tidy_frame
from .labelling_plan import LabellingPlan
from .suggested_labels import SuggestedLabels
from .summary import describe_method, summarise

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, eq=False, repr=False)
class Quantification(Versioned):
    """The corrected class sizes of a target, as `quantify` returns them.

    Arrays follow `classes`, and matrices have true classes in rows and outputs in columns. With
    `by=`, every array gains a first axis that follows `index`. It prints as a table.

    Examples
    --------
    >>> from skbiascorr import ErrorModel
    >>> model = ErrorModel.from_confusion_matrix(
    ...     [[80, 20], [10, 90]], rows="true", test_set="separate"
    ... )
    >>> result = model.quantify_counts([310, 690])
    >>> result.error_decomposition.round()
    array([[240.,  60.],
           [ 70., 630.]])
    """

    _estimate: Estimate
    _settings: Settings
    _classes: Labels
    _outputs: Labels
    _groups: Groups | None
    _position: int = 0  # without groups, the one row of the estimate that this is

    @property
    def classes(self) -> Labels:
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
        return self._shrunk(self._own(self._estimate.sizes), self.output_counts)

    @property
    def proportions(self) -> Floats:
        """The class sizes as shares, or NaN for an empty target."""
        return ratio(self.class_sizes, self._own(self._estimate.total), np.nan)

    @property
    def error_decomposition(self) -> Floats:
        """How many items of each true class got each output, of shape (n_classes, n_outputs)."""
        cells = self._own(self._estimate.decomposition)
        return self._shrunk(cells, self.output_counts[..., None, :] * np.eye(*cells.shape[-2:]))

    @property
    def error_rates(self) -> Floats:
        """The shares of each true class that get each output, of shape (n_classes, n_outputs).

        For reclassification and audits, the shares of each output that are of each class.
        """
        rates, n_groups = self._estimate.error_rates, len(self._estimate.sizes)
        return self._own(np.broadcast_to(rates, (n_groups, *rates.shape[1:])))

    @property
    def standard_errors(self) -> Floats:
        """Of the class sizes. Unlike the intervals, they ignore errors that were never seen."""
        return self._own(self._estimate.standard_errors)

    @property
    def unconstrained_class_sizes(self) -> Floats:
        """The unbiased solution, which can be negative."""
        return self._own(self._estimate.unconstrained)

    @property
    def drift_pvalue(self) -> Any:
        """Small if the outputs fit no mix of the test set's classes; NaN if it cannot be tested."""
        return self._own(self._estimate.drift_pvalues)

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
        of : {"class_sizes", "proportions", "error_decomposition", "error_rates"}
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
        check_option(of, "of", ("class_sizes", "proportions", "error_decomposition", "error_rates"))
        check_option(method, "method", tuple(intervals.METHODS))
        quantity, population = of.replace("proportions", "class_sizes"), is_population(scope)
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

    def item_probabilities(self) -> Floats:
        """Each item's class probabilities under the estimated sizes, (n_items, n_classes)."""
        return item_probabilities(self._estimate, self._item_rows())

    def suggest_labels(self) -> SuggestedLabels:
        """A label for each item, with the decomposition's totals, and an order for review.

        In each group and stratum, the labels match the rounded `error_decomposition`, and of all
        that do they have the most right in expectation. Audited items keep their labels. Weighted
        totals match to within one item's weight. With fold models, the class sizes are matched.

        For the most labels right whatever their totals, take the largest of `item_probabilities`.
        """
        shrinkage = shrinkage_weights(self._estimate, self._settings.shrinkage)
        found = relabel(self._estimate, self._item_rows(), shrinkage)
        return SuggestedLabels(self.classes, self.outputs, found)

    def select_audit(
        self, n_items: int, *, random_state: int | np.random.Generator | None = None
    ) -> Indices:
        """Draw the items to label for `audit=`, mostly where the error model is in doubt.

        Pass their labels with the same outputs as this result had, whose scores show the chances.
        On an audited result it draws a further round, guided by the labels so far.

        Parameters
        ----------
        n_items : int
            How many to draw, over all groups together.
        random_state : int or Generator, optional

        Returns
        -------
        ndarray of int
            Positions in the target, in ascending order, of items that have no label yet.
        """
        return select_audit(self._estimate, self._item_rows(), n_items, random_state)

    def plan_audit(
        self,
        *,
        width: float | None = None,
        budget: int | None = None,
        classes: Any = None,
        relative: bool = False,
        confidence_level: float = 0.95,
    ) -> LabellingPlan:
        """How many more items `select_audit` must draw, and where. Give `width` or `budget`.

        The options are those of `ErrorModel.plan_labels`. With groups, the widest interval of any
        group counts.
        """
        goal = read_goal(
            self.classes,
            width=width,
            budget=budget,
            classes=classes,
            relative=relative,
            confidence_level=confidence_level,
        )
        rows, units = self._item_rows(), goal.units(self.class_sizes)

        def widths_of(estimate: Estimate) -> Floats:
            result = replace(self, _estimate=estimate)
            limits = result.confidence_intervals(confidence_level=confidence_level)
            return np.ptp(limits, axis=-1)[..., goal.chosen] / units

        return plan_audit(
            self._estimate, self._settings, rows, goal, widths_of, self.outputs, self._groups
        )

    def change(
        self,
        a: Any,
        b: Any,
        *,
        of: str = "class_sizes",
        exposure: Any = None,
        scope: str = "sample",
    ) -> Contrast:
        """Group `b` minus group `a`, for each class.

        Parameters
        ----------
        a, b : keys in `index`
        of : {"class_sizes", "proportions"}
        exposure : array-like in the order of `index`, or mapping by key, optional
            The effort behind each group, such as trap-nights. Sizes are divided by it.
        scope : {"sample", "population"}
            Whether the items that were classified changed, or the process that yields them.
            The second adds the noise of counting: Poisson for sizes, binomial for proportions.
        """
        return change(self._estimate, self.classes, self._grouped(), a, b, of, exposure, scope)

    def trend(
        self, *, of: str = "class_sizes", exposure: Any = None, scope: str = "sample"
    ) -> Contrast:
        """Each class's least-squares slope over the groups, with the options of `change`.

        It is per unit of a numeric key, per day for dates, and per period for periods. The interval
        is for the slope through these groups' true values, which need not lie on a line.
        """
        return trend(self._estimate, self.classes, self._grouped(), of, exposure, scope)

    def total(self) -> "Quantification":
        """All groups as one target. Adding up their clipped sizes would inflate rare classes."""
        if self._groups is None:
            return self
        grouped = self._estimate
        estimate = correct(grouped.test_set, grouped.target, self._settings, pooled=True)
        warn_of_drift(estimate, None)
        return replace(self, _estimate=estimate, _groups=None)

    def to_frame(self, *, confidence_level: float = 0.95, scope: str = "sample") -> "pd.DataFrame":
        """A tidy pandas frame, with a row for each group and class."""
        limits = self.confidence_intervals(confidence_level=confidence_level, scope=scope)
        values = {
            "output_count": self.output_counts[..., : len(self.classes)],
            "class_size": self.class_sizes,
            "low": limits[..., 0],
            "high": limits[..., 1],
            "standard_error": self._own(
                self._estimate.linear(population=is_population(scope)).standard_error
            ),
            "proportion": self.proportions,
            "drift_pvalue": np.expand_dims(self.drift_pvalue, -1),
        }
        return tidy_frame(self._groups, self.classes, values)

    def __getitem__(self, key: Any) -> "Quantification":
        """One group's answer."""
        return replace(self, _groups=None, _position=self._grouped().position(key))

    def __contains__(self, key: Any) -> bool:
        return key in self._grouped()

    def __iter__(self) -> Iterator[Any]:
        return iter(self._grouped().index)

    def __repr__(self) -> str:
        return self._table().text()

    def _repr_html_(self) -> str:
        return self._table().html()

    @property
    def _rows(self) -> slice:
        n_rows = 1 if self._groups is None else len(self._groups)
        return slice(self._position, self._position + n_rows)

    def _own(self, values: NDArray[Any]) -> NDArray[Any]:
        return values[self._position if self._groups is None else self._rows].copy()

    def _grouped(self) -> Groups:
        if self._groups is None:
            raise TypeError(
                "This result has no groups. Pass by= to quantify, or a table of counts."
            )
        return self._groups

    def _shrunk(self, corrected: Floats, raw: Floats) -> Floats:
        weights = shrinkage_weights(self._estimate, self._settings.shrinkage)
        if weights is None:
            return corrected
        weights = self._own(weights)
        weights = weights if corrected.ndim == weights.ndim else weights[..., None]
        return (1 - weights) * corrected + weights * raw

    def _table(self) -> Table:
        notes = describe_method(self._estimate, self._settings, self._rows)
        return summarise(self, self._groups, notes)

    def _item_rows(self) -> Indices:
        """The positions of this result's items in the target."""
        folds = self._estimate.target.folds
        if not folds:
            raise ValueError(
                "This needs the items' own outputs in memory, not only their counts or a Dask "
                "collection. Pass the outputs to quantify as an array."
            )
        groups = folds[0].block_of_item // folds[0].shape[1]
        return np.flatnonzero((groups == self._position) | (self._groups is not None))
