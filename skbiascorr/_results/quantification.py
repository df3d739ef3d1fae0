"""The answer: corrected class sizes, and the questions that can be asked of them."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .._inputs.checks import is_population
from .._inputs.goals import read_goal
from .._inputs.groups import Groups
from .._inputs.labels import as_labels
from .._statistics.arrays import Floats, Indices, ratio
from .._statistics.intervals.draws import draw_sizes
from .._statistics.intervals.measures import WeightedSizes
from .._statistics.methods.estimate import Estimate
from .._statistics.methods.merged import merge
from .._statistics.methods.roll_up import roll_up
from .._statistics.methods.shrinkage import shrinkage_weights
from .._statistics.review.merged_labels import relabel_merged
from .._statistics.review.relabelling import item_probabilities
from .auditing import plan_audit, select_audit
from .by_class import read_merging, read_values
from .comparisons import Comparison
from .contrast import Contrast
from .corrected_sizes import CorrectedSizes
from .diagnostics import warn_of_drift
from .keys import larger_groups, require_groups
from .labelling_plan import LabellingPlan
from .statistic import Statistic, check_draws, measure_function
from .suggested_labels import SuggestedLabels


@dataclass(frozen=True, eq=False, repr=False)
class Quantification(CorrectedSizes):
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
        sizes, start = np.empty((n_draws, len(self._positions), len(self._classes))), 0
        for part in draw_sizes(self._estimate, self._positions, n_draws, is_population(scope), rng):
            sizes[:, start : start + part.shape[1]] = part
            start += part.shape[1]
        return sizes[:, self._among_positions]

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

    def __getitem__(self, key: Any) -> "Quantification":
        """One group's answer."""
        return replace(self, _groups=None, _position=self._grouped().position(key))

    def __contains__(self, key: Any) -> bool:
        return key in self._grouped()

    def __iter__(self) -> Iterator[Any]:
        return iter(self._grouped().index)

    def _grouped(self) -> Groups:
        return require_groups(self._groups)

    def _comparison(self, of: str, exposure: Any) -> Comparison:
        return Comparison.of_classes(self._estimate, self._grouped(), self.classes, of, exposure)

    def _item_rows(self) -> Indices:
        """The positions of this result's items in the target."""
        folds = self._estimate.target.folds
        if not folds:
            raise ValueError(
                "This needs the items' own outputs in memory, not only their counts or a Dask "
                "collection. Pass the outputs to quantify as an array."
            )
        if self._groups is not None or folds[0].shape[0] == 1:
            return np.arange(len(folds[0].outputs))
        return np.flatnonzero(folds[0].block_of_item // folds[0].shape[1] == self._position)
