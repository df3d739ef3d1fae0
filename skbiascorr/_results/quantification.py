"""The answer: corrected class sizes, and everything that follows from them."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import wraps
from typing import TYPE_CHECKING, Any, TypeVar, cast

import numpy as np
from numpy.typing import NDArray

from .._inputs.checks import check_option, is_population, normal_quantile
from .._inputs.goals import read_goal
from .._inputs.groups import Groups
from .._inputs.labels import Labels, as_labels
from .._statistics import intervals
from .._statistics.arrays import Floats, Indices, ratio
from .._statistics.by_group import MOST_KEPT
from .._statistics.intervals.covariance import covariance
from .._statistics.intervals.draws import draw_sizes
from .._statistics.intervals.measures import WeightedSizes
from .._statistics.intervals.performance import METRICS
from .._statistics.intervals.request import Request
from .._statistics.methods.correct import Settings
from .._statistics.methods.estimate import Estimate
from .._statistics.methods.merged import merge
from .._statistics.methods.roll_up import roll_up
from .._statistics.methods.shrinkage import shrinkage_weights
from .._statistics.review.merged_labels import relabel_merged
from .._statistics.review.relabelling import item_probabilities
from .._statistics.threads import by_blocks
from .._version import Versioned
from .auditing import plan_audit, select_audit
from .by_class import read_merging, read_values
from .comparisons import Comparison
from .contrast import Contrast
from .diagnostics import warn_of_drift
from .formatting import Table, tidy_frame
from .keys import larger_groups, require_groups
from .labelling_plan import LabellingPlan
from .performance import metric_frame, metric_limits, metric_values
from .statistic import Statistic, check_draws, measure_function
from .suggested_labels import SuggestedLabels
from .summary import describe_method, summarise

if TYPE_CHECKING:
    import pandas as pd

_QUANTITIES = ("class_sizes", "proportions", "error_decomposition", "error_rates")

Answer = TypeVar("Answer", bound=Callable[..., Any])


def _in_parts(answer: Answer) -> Answer:
    """Where the groups' tables are large, answer for a few groups at a time."""

    @wraps(answer)
    def joined(result: "Quantification", **options: Any) -> Any:
        estimate, positions = result._estimate, result._positions
        cells = estimate.target.tally.counts[0].size * estimate.sizes.shape[1]
        length = max(MOST_KEPT // cells, 1)
        if len(estimate.sizes) <= length:
            return answer(result, **options)
        if result._groups is None:
            return answer(result._part(positions), **options)

        def of_part(groups: slice) -> tuple[Any]:
            return (answer(result._part(positions[groups]), **options),)

        parts = [slice(start, start + length) for start in range(0, len(positions), length)]
        return by_blocks(of_part, parts, len(positions), threads=False)[0]

    return cast(Answer, joined)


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
        found = relabel_merged(self._estimate, self._item_rows(), shrinkage)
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

    def draws(
        self,
        n_draws: int = 1000,
        *,
        scope: str = "sample",
        random_state: int | np.random.Generator | None = None,
    ) -> Floats:
        """Class sizes that the truth might have, of shape (n_draws, [n_groups,] n_classes).

        Run an analysis on each draw to carry the classifier's errors through it. A draw is joint
        over classes and groups, never negative, and has the right totals. For unweighted items
        and `scope="sample"`, it is in whole items.
        """
        n_draws, rng = check_draws(n_draws, 1), np.random.default_rng(random_state)
        parts = draw_sizes(self._estimate, self._positions, n_draws, is_population(scope), rng)
        return np.concatenate(list(parts), axis=1)[:, self._among_positions]

    def mean(self, values: Any = None) -> Statistic:
        """The mean over items of a value for each class, such as a grade.

        `values` follows `classes`, or is a mapping by class. By default, the classes themselves.
        """
        values = read_values(values, self._classes)
        sizes = self._shrunk(self._estimate.sizes, self._estimate.output_counts)
        means = ratio(sizes @ values, self._estimate.total[:, 0], np.nan)
        measure = WeightedSizes(self._estimate, values[None])
        rows = self._position if self._groups is None else self._rows
        return Statistic("mean", measure, means, self._groups, rows, self._notes())

    def statistic(
        self,
        function: Callable[..., Any],
        *,
        n_draws: int = 1000,
        random_state: int | np.random.Generator | None = 0,
    ) -> Statistic:
        """Any function of the class sizes, such as Shannon's index or a ratio.

        Parameters
        ----------
        function : callable
            From one group's sizes, in the order of `classes`, to a number. One with an `axis`
            parameter, such as `scipy.stats.entropy`, is given many at once, which is far faster.
        n_draws : int
            The estimate is the median of the function over so many `draws`.
        random_state : int or Generator, optional
            By default the answer is the same each time.
        """
        name, measure = measure_function(
            function, self._estimate, self._positions, n_draws, random_state
        )
        medians = np.where(self._estimate.total[self._positions, 0] > 0, measure.medians(), np.nan)
        return Statistic(name, measure, medians, self._groups, self._among_positions, self._notes())

    def merge(self, classes: Mapping[Any, Any]) -> "Quantification":
        """Coarser classes, such as `{"gulls": ["herring gull", "mew gull"]}`.

        A new class stands where its first member did, and classes that are not named stay.
        Confusion within a new class no longer counts, so its interval can be far narrower.
        """
        n_classes = len(self._classes)
        outputs, places = read_merging(classes, self._outputs, n_classes)
        estimate = merge(self._estimate, places[:n_classes], places)
        names = as_labels(outputs[: estimate.sizes.shape[1]].tolist())
        return replace(self, _estimate=estimate, _classes=names, _outputs=outputs)

    def total(self, by: Any = None) -> "Quantification":
        """All groups as one target, or as larger groups.

        Adding up their clipped sizes instead would inflate rare classes.

        Parameters
        ----------
        by : str, list of str, or mapping, optional
            The parts of the key to keep, or the larger group of each group.
        """
        if self._groups is None and by is None:
            return self
        groups, parents = (None, None) if by is None else larger_groups(self._grouped(), by)
        estimate = roll_up(self._estimate, self._settings, parents)
        warn_of_drift(estimate, groups)
        return replace(self, _estimate=estimate, _groups=groups)

    def change(
        self,
        a: Any,
        b: Any,
        *,
        of: str = "class_sizes",
        exposure: Any = None,
        scope: str | None = None,
    ) -> Contrast:
        """Group `b` minus group `a`, for each class.

        Parameters
        ----------
        a, b : keys in `index`, or lists of them
            A list stands for the mean of its groups.
        of : {"class_sizes", "proportions"}
        exposure : array-like in the order of `index`, or mapping by key, optional
            The effort behind each group, such as trap-nights. Sizes are divided by it.
        scope : {"sample", "population"}, optional
            Whether the items that were classified changed, or the process that yields them. The
            second adds the scatter of replicate groups, or else the noise of counting. It is the
            default where there are replicates, and "sample" is for one group on each side.
        """
        return self._comparison(of, exposure).change(a, b, scope)

    def trend(
        self,
        *,
        over: str | None = None,
        of: str = "class_sizes",
        exposure: Any = None,
        scope: str = "sample",
        independent: bool = False,
    ) -> Contrast:
        """Each class's least-squares slope over the groups.

        It is per unit of a numeric key, per day for dates, and per period for periods.

        Parameters
        ----------
        over : str, optional
            Which of several keys is time. The slope is then within the levels of the others.
        of, exposure
            As in `change`.
        scope : {"sample", "population"}
            The slope through these groups' true values, or that of the process behind them. The
            second allows for the groups' scatter about the line, and for serial correlation.
        independent : bool
            Declares that there is no serial correlation, which gains much power in a short series.
        """
        return self._comparison(of, exposure).trend(over, scope, independent)

    def regress(
        self,
        covariates: Any,
        *,
        of: str = "class_sizes",
        exposure: Any = None,
        scope: str = "population",
    ) -> Contrast:
        """A least-squares coefficient for each covariate of the groups, and each class.

        Parameters
        ----------
        covariates : frame, Series or mapping
            Numbers and categories. A frame has the groups' keys as its index or among its columns,
            and a mapping is `{name: {key: value}}`. With several keys, some of them are enough.
            Each category is compared with the first. There is an intercept, which is not reported.
        of, exposure, scope
            As in `change`.
        """
        return self._comparison(of, exposure).regress(covariates, scope)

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

    @property
    def _positions(self) -> Indices:
        return self._position + np.arange(len(self._groups or ()) or 1)

    @property
    def _among_positions(self) -> int | slice:
        """This result's part of an array that follows `_positions`."""
        return 0 if self._groups is None else slice(len(self._groups))

    def _part(self, positions: Indices) -> "Quantification":
        groups = None if self._groups is None else self._groups.part(positions)
        return replace(self, _estimate=self._estimate.part(positions), _groups=groups, _position=0)

    @_in_parts
    def _scoped_errors(self, *, population: bool) -> Floats:
        return self._own(self._estimate.linear(population=population).standard_error)

    def _own(self, values: NDArray[Any]) -> NDArray[Any]:
        return values[self._position if self._groups is None else self._rows].copy()

    def _grouped(self) -> Groups:
        return require_groups(self._groups)

    def _comparison(self, of: str, exposure: Any) -> Comparison:
        return Comparison.of_classes(self._estimate, self._grouped(), self.classes, of, exposure)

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
