"""The calls that learn from a test set, and correct a target."""

from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._inputs.checks import check_flag, check_option
from .._inputs.goals import read_goal
from .._inputs.matrices import read_matrix
from .._inputs.rates import read_rates
from .._inputs.rows import is_dask
from .._results.labelling_plan import LabellingPlan
from .._results.quantification import Quantification
from .._statistics.methods.correct import Settings
from .._statistics.samples import LabelledSample
from .answer import answer, answer_audit
from .counted_target import assemble_areas, assemble_counts, check_holds_test_set
from .learnt_errors import LearntErrors
from .output_encoder import OutputEncoder
from .planning import plan_labels
from .settings import (
    check_is_no_guess,
    check_rows_suit_method,
    check_suits_test_set,
    resolve_settings,
)
from .target import Classified, assemble
from .test_set import Sampling, learn_confidence, learn_labels, learn_probabilities


@dataclass(frozen=True, eq=False, repr=False)
class ErrorModel(LearntErrors):
    """A classifier's errors, learnt from a test set, and the corrections that follow from them.

    It needs no classifier object. Build one with `from_predictions`, `from_probabilities`,
    `from_confusion_matrix` or `from_error_rates`. Matrices have true classes in rows and outputs in
    columns.

    Examples
    --------
    >>> model = ErrorModel.from_confusion_matrix(
    ...     [[80, 20], [10, 90]], rows="true", test_set="separate", labels=["a", "b"]
    ... )
    >>> model.quantify_counts({"b": 690, "a": 310}).class_sizes.round()
    array([300., 700.])
    """

    @classmethod
    def from_predictions(
        cls,
        y_true: ArrayLike,
        y_pred: ArrayLike,
        *,
        confidence: ArrayLike | None = None,
        labels: ArrayLike | None = None,
        test_set: str = "separate",
        method: str = "auto",
        shrinkage: float | str = 0.0,
        sample_weight: ArrayLike | None = None,
        strata: Any = None,
        clusters: Any = None,
        by: Any = None,
    ) -> "ErrorModel":
        """Learn from a test set's true and predicted labels.

        Parameters
        ----------
        y_true, y_pred : array-like of shape (n_items,)
        confidence : array-like of shape (n_items,), optional
            How sure the classifier was of each label, on any scale. Labels and scores then serve
            as probabilities do in `from_probabilities`.
        labels : array-like of shape (n_classes,), optional
            The classes, in the order wanted. A predicted label that is left out, such as "unsure",
            is an output only. By default, every label in sorted order.
        test_set : {"separate", "from_target"}
            Whether the test set was labelled apart from the target (at random, or class by class)
            or drawn from it (at random, or output by output).
        method : {"auto", "misclassification", "ratio_to_tp", "reclassification"}
            "auto" is misclassification for a separate test set, which holds under any change of
            class mix, and reclassification for one from the target.
        shrinkage : float or "auto"
            The weight on the uncorrected counts, from 0 to 1. "auto" minimises the estimated
            squared error. An interval is the unshrunk one, stretched if need be to hold the shrunk
            estimate. Changes, trends and audits are not shrunk.
        sample_weight : array-like of shape (n_items,), optional
            Sampling weights: how many items each test item stands for, on any scale.
        strata : array-like of shape (n_items,), optional
            A factor that moves the error rates, which are then learnt for each of its levels.
        clusters : array-like of shape (n_items,), optional
            A key shared by items that are not independent, such as photos of one burst.
        by : array-like of shape (n_items,), or several such columns, optional
            Each item's site, week or system: the same kind of unit as `by` on a target. The model
            then learns how much error rates differ between such groups. Give it if you have it.
        """
        settings = resolve_settings(method, test_set, shrinkage, confidence is not None)
        sampling = Sampling(sample_weight, strata, clusters, by)
        if confidence is None:
            learnt = learn_labels(y_true, y_pred, labels, sampling, settings.samples_target)
        else:
            learnt = learn_confidence(y_true, y_pred, confidence, labels, sampling, settings)
        return cls._build(*learnt, settings)

    @classmethod
    def from_probabilities(
        cls,
        y_true: ArrayLike,
        probabilities: ArrayLike,
        *,
        y_pred: ArrayLike | None = None,
        columns: ArrayLike | None = None,
        labels: ArrayLike | None = None,
        test_set: str = "separate",
        method: str = "auto",
        shrinkage: float | str = 0.0,
        sample_weight: ArrayLike | None = None,
        strata: Any = None,
        clusters: Any = None,
        by: Any = None,
    ) -> "ErrorModel":
        """Learn from a test set's true labels and predicted probabilities.

        The probabilities need not be calibrated. For a separate test set, `method="auto"` is
        "probabilistic". The other options are those of `from_predictions`.

        Parameters
        ----------
        probabilities : array-like of shape (n_items, n_columns) or (n_items,)
            A frame is matched by its column names. A single column is the probability of the one
            of two classes that it is named after, or else that scores higher in the test set.
        y_pred : array-like of shape (n_items,), optional
            The predicted labels, if they are not simply the most probable ones.
        columns : array-like of shape (n_columns,), optional
            The label of each column of an array, such as a classifier's `classes_`. By default,
            `labels` or else the sorted classes. One label names a single column.
        """
        settings = resolve_settings(method, test_set, shrinkage, has_probabilities=True)
        sampling = Sampling(sample_weight, strata, clusters, by)
        learnt = learn_probabilities(
            y_true, probabilities, y_pred, columns, labels, sampling, settings
        )
        return cls._build(*learnt, settings)

    @classmethod
    def from_confusion_matrix(
        cls,
        matrix: ArrayLike,
        *,
        rows: str,
        test_set: str,
        labels: ArrayLike | None = None,
        method: str = "auto",
        shrinkage: float | str = 0.0,
    ) -> "ErrorModel":
        """Learn from a table of test items. The other options are those of `from_predictions`.

        Parameters
        ----------
        matrix : array-like of shape (n_classes, n_outputs), or its transpose
            Numbers of items, not rates. A frame is matched by its labels, and its margins are
            dropped; an array follows `labels`, and any further outputs are no class. A long table
            has two columns of labels and one of counts.
        rows : {"true", "predicted"}
            What the rows are, or a long table's first key. A matrix seldom says, and a wrong guess
            gives a plausible answer.
        test_set : {"separate", "from_target"}
            Required for the same reason.
        """
        check_option(rows, "rows", ("true", "predicted"))
        settings = resolve_settings(method, test_set, shrinkage, has_probabilities=False)
        classes, outputs, confusion, _ = read_matrix(matrix, rows, labels, settings.samples_target)
        encoder = OutputEncoder(classes, outputs, is_from_table=True)
        return cls._build(encoder, LabelledSample.from_matrix(confusion), settings)

    @classmethod
    def from_error_rates(
        cls,
        rates: ArrayLike,
        test_sizes: Any,
        *,
        rows: str,
        test_set: str,
        labels: ArrayLike | None = None,
        method: str = "auto",
        shrinkage: float | str = 0.0,
    ) -> "ErrorModel":
        """Learn from published rates. The other options are those of `from_confusion_matrix`.

        Parameters
        ----------
        rates : array-like of shape (n_classes, n_outputs), or its transpose
            Rows that sum to 1: each true class's shares by output, or each output's by true class.
        test_sizes : array-like of shape (n_rows,), mapping, Series or number
            The items behind each row, in the rows' order or by label. `inf` marks rates that are
            known exactly. 0 marks a guess, which serves `plan_labels` only.

        Examples
        --------
        A test with a specificity of 0.989 in 371 people, and a sensitivity of 0.92 in 85:

        >>> model = ErrorModel.from_error_rates(
        ...     [[0.989, 0.011], [0.08, 0.92]], [371, 85], rows="true", test_set="separate"
        ... )
        >>> model.quantify_counts([900, 100]).proportions.round(4)
        array([0.9021, 0.0979])
        """
        check_option(rows, "rows", ("true", "predicted"))
        settings = resolve_settings(method, test_set, shrinkage, has_probabilities=False)
        matrix, sizes = read_rates(rates, test_sizes, rows, labels, settings.samples_target)
        sample = LabelledSample.from_rates(matrix.cells, sizes, by_output=rows == "predicted")
        check_rows_suit_method(sample, settings)
        encoder = OutputEncoder(matrix.classes, matrix.outputs, is_from_table=True)
        return cls._build(encoder, sample, settings)

    def quantify(
        self,
        outputs: ArrayLike | Classified,
        *,
        y_pred: ArrayLike | None = None,
        confidence: ArrayLike | None = None,
        by: Any = None,
        audit: ArrayLike | None = None,
        audit_weight: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
        strata: Any = None,
        clusters: Any = None,
        same_error_rates: bool = False,
        pool_groups: bool = True,
    ) -> Quantification:
        """Correct the class sizes of a target.

        Parameters
        ----------
        outputs : array-like of shape (n_items,) or (n_items, n_columns)
            Predicted labels, or probabilities in the form that the test set had them. For a raster
            of labels the other arguments are rasters too, and likewise for a Dask collection.
            Masked items are left out.
        y_pred : array-like of shape (n_items,), optional
            With probabilities, the predicted labels if the test set's were not the most probable.
        confidence : array-like of shape (n_items,), optional
            With labels, how sure the classifier was of each, on the test set's scale.
        by : array-like of shape (n_items,), or several such columns, optional
            Each item's group. Every group gets its own answer. One whose key the test set has uses
            its own labels, and any other is a new group.
        audit : array-like of shape (n_items,), optional
            True labels for a random sample of the items, and missing values elsewhere. The chances
            may depend on the outputs and scores (see `Quantification.select_audit`). For a single
            target or the `total`, the intervals then hold under any drift. A label or output that
            the test set lacks is a new class.
        audit_weight : array-like of shape (n_items,), optional
            1 / each audited item's chance, if the chances depended on anything else.
        sample_weight : array-like of shape (n_items,), optional
            What each item adds to its class, such as an area or a biomass.
        strata, clusters : array-like of shape (n_items,), optional
            As for the test set.
        same_error_rates : bool
            Declares that every group has the test set's error rates, as the paper assumes. The
            groups' intervals are then narrow. Real sites, weeks and systems seldom do.
        pool_groups : bool
            Whether audited groups borrow from one another, or rest on their own labels alone.
        """
        if audit is None and audit_weight is not None:
            raise ValueError("audit_weight goes with audit. To weigh items, use sample_weight.")
        options = {
            "y_pred": y_pred,
            "confidence": confidence,
            "audit_weight": audit_weight,
            "by": by,
            "audit": audit,
            "sample_weight": sample_weight,
            "strata": strata,
            "clusters": clusters,
        }
        target = outputs if isinstance(outputs, Classified) else Classified(outputs, None)
        scores = None if self._sample.scores is None else "recalibrated"
        settings, encoder = self._declare(same_error_rates, pool_groups)
        if is_dask(target.items):
            from .dask_target import assemble_partitions

            partitions = assemble_partitions(target, encoder, scores, **options)
            return answer(encoder, self._sample, settings, *partitions)
        target, options = target.visible(encoder, options)
        if audit is None:
            return answer(
                encoder, self._sample, settings, *assemble(target, encoder, scores, **options)
            )
        return answer_audit(encoder, self._sample, settings, target.classified_once(), options)

    def quantify_counts(
        self,
        counts: Any,
        *,
        item_size: float = 1,
        strata: str | list[str] | None = None,
        same_error_rates: bool = False,
    ) -> Quantification:
        """Correct a target of which only the output counts are known.

        Parameters
        ----------
        counts : array-like, mapping, Series or table
            Numbers of items: in the order of `outputs`, or by label. A table has a row for each
            group and a column for each output, or else the columns (keys..., output, count),
            as in the list of tuples that a database returns for a GROUP BY. Margins are dropped.
        item_size : float
            What one item amounts to, such as a pixel's hectares.
        strata : str or list of str, optional
            For a model with strata, the key of `counts` that holds them. By default, the one that
            has the test set's levels.
        same_error_rates : bool
            As in `quantify`.
        """
        if not isinstance(item_size, Real) or not 0 < item_size < np.inf:
            raise ValueError(f"item_size must be a positive number, not {item_size!r}.")
        settings, encoder = self._declare(same_error_rates)
        groups, target = assemble_counts(counts, encoder, item_size, strata)
        if settings.from_target:
            check_holds_test_set(target, self._sample, encoder.outputs)
        return answer(encoder, self._sample, settings, groups, target)

    def quantify_areas(
        self, areas: Any, *, strata: str | list[str] | None = None, same_error_rates: bool = False
    ) -> Quantification:
        """Correct amounts that are made of so many pixels that only the test set is uncertain.

        Parameters
        ----------
        areas : array-like, mapping, Series or table
            The amount of each output, in any unit or as shares, and in any form that
            `quantify_counts` takes. The result has the same unit.
        strata, same_error_rates
            As in `quantify_counts`.

        Examples
        --------
        >>> model = ErrorModel.from_confusion_matrix(
        ...     [[80, 20], [15, 85]], rows="predicted", test_set="from_target"
        ... )
        >>> model.quantify_areas([110.0, 140.0]).standard_errors.round(2)
        array([6.69, 6.69])
        """
        settings, encoder = self._declare(same_error_rates)
        return answer(encoder, self._sample, settings, *assemble_areas(areas, encoder, strata))

    def plan_labels(
        self,
        expected_sizes: Any,
        *,
        width: float | None = None,
        budget: int | None = None,
        classes: Any = None,
        relative: bool = False,
        areas: bool = False,
        confidence_level: float = 0.95,
    ) -> LabellingPlan:
        """How many more test items of each class to label. Give either `width` or `budget`.

        Under reclassification, the default for a test set from the target, items are picked by
        their output instead. For a separate test set with keys (`by`), the target is one new group,
        and the plan says how many more groups to label.

        Parameters
        ----------
        expected_sizes : array-like of shape (n_classes,), mapping or Series
            Roughly how many items of each class the target has; under reclassification, of each
            output. In the order of `classes` (or `outputs`), or by label. With strata, a table with
            a row for each stratum, in any form that `quantify_counts` takes for groups.
        width : float, optional
            The widest default interval to allow, in items from low to high. If no test set can
            give it, a ValueError says what is reachable.
        budget : int, optional
            The number of further items, to be split so that the widest interval is narrowest.
        classes : label or list of labels, optional
            The classes whose intervals count. By default all do.
        relative : bool
            Measure each width as a share of its class's expected size, so that `width=0.2` asks
            for about 10% either way.
        areas : bool
            Take `expected_sizes` and `width` as areas or shares, as `quantify_areas` does.
        confidence_level : float
        """
        goal = read_goal(
            self._encoder.classes,
            width=width,
            budget=budget,
            classes=classes,
            relative=relative,
            confidence_level=confidence_level,
        )
        areas = check_flag(areas, "areas")
        return plan_labels(self._encoder, self._sample, self._settings, expected_sizes, goal, areas)

    @classmethod
    def _build(
        cls, encoder: OutputEncoder, sample: LabelledSample, settings: Settings
    ) -> "ErrorModel":
        check_suits_test_set(settings, encoder, sample)
        return cls(encoder, sample, settings)

    def _declare(
        self, same_error_rates: bool, pool_groups: bool = True
    ) -> tuple[Settings, OutputEncoder]:
        """The settings and the encoder for one target."""
        check_is_no_guess(self._encoder, self._sample)
        settings = self._settings._replace(
            same_error_rates=check_flag(same_error_rates, "same_error_rates"),
            pool_groups=check_flag(pool_groups, "pool_groups"),
        )
        return settings, replace(self._encoder, keys=None) if same_error_rates else self._encoder
