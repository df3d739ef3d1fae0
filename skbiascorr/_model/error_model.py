"""What a test set says about a classifier."""

from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .._inputs.checks import check_flag, check_option
from .._inputs.goals import read_goal
from .._inputs.groups import Groups
from .._inputs.labels import Labels, UnknownLabelsError, positions, show
from .._inputs.matrices import read_matrix
from .._inputs.rates import read_rates
from .._inputs.rows import is_dask
from .._results.diagnostics import warn_of_confounding, warn_of_drift
from .._results.labelling_plan import LabellingPlan
from .._results.quantification import Quantification
from .._results.summary import count_test_items
from .._statistics import error_rates as matrices
from .._statistics.arrays import Floats
from .._statistics.chances.weights import weigh_test_set
from .._statistics.methods.correct import Settings, correct
from .._statistics.samples import LabelledSample
from .._statistics.target import Target
from .._version import Versioned
from .counted_target import assemble_areas, assemble_counts, check_holds_test_set
from .new_classes import with_classes
from .output_encoder import OutputEncoder
from .planning import plan_labels
from .target import Classified, assemble
from .test_set import Sampling, learn_confidence, learn_labels, learn_probabilities

_METHODS = ("auto", "misclassification", "ratio_to_tp", "reclassification", "probabilistic")


@dataclass(frozen=True, eq=False, repr=False)
class ErrorModel(Versioned):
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

    _encoder: OutputEncoder
    _sample: LabelledSample
    _settings: Settings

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
        _check_rows_suit_method(sample, settings)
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
            return self._answer(settings, *partitions)
        target, options = target.visible(encoder, options)
        if audit is None:
            return self._answer(settings, *assemble(target, encoder, scores, **options))
        return self._audit(target.classified_once(), settings, encoder, options)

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
        return self._answer(settings, groups, target)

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
        return self._answer(settings, *assemble_areas(areas, encoder, strata))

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

    @property
    def classes(self) -> Labels:
        """The true classes, which arrays follow."""
        return _read_only(self._encoder.classes)

    @property
    def outputs(self) -> Labels:
        """The classes, followed by any outputs that are no class."""
        return _read_only(self._encoder.outputs)

    @property
    def method(self) -> str:
        """The method in use, with "auto" resolved."""
        return self._settings.method

    @property
    def test_set(self) -> str:
        """How the test set was collected: "separate" or "from_target"."""
        return "from_target" if self._settings.from_target else "separate"

    @property
    def confusion_matrix(self) -> NDArray[Any]:
        """The test set's items, or their weights, by true class and output."""
        sample = self._sample
        if (stated := sample.stated) is not None:
            rates = matrices.error_rates(sample, "reclassification" if stated.by_output else "")
            sizes = stated.sizes if stated.by_output else stated.sizes[:, None]
            return _read_only(rates * np.where(rates > 0, sizes, 0))
        return _read_only(sample.confusion.astype(np.int64 if sample.weights is None else float))

    @property
    def error_rates(self) -> Floats:
        """The matrix of the method in use.

        Rows are shares of each true class for misclassification, ratios to its true positives for
        Ratio-to-TP, and its mean recalibrated probabilities for the probabilistic method. For
        reclassification, columns are shares of each output.
        """
        return _read_only(matrices.error_rates(self._sample, self.method))

    @property
    def determinant(self) -> float:
        """Of `error_rates`. With more outputs than classes, the product of its singular values."""
        return matrices.determinant(self.error_rates)

    @property
    def predicted_variance(self) -> float:
        """The squared error that this test set leaves in the proportions of a large target.

        It is summed over the classes, averaged over all class mixes, and infinite if the classes
        cannot be told apart.
        """
        return matrices.predicted_variance(self._sample, self.method == "probabilistic")

    @property
    def is_diagonally_dominant(self) -> bool:
        """The paper's condition (10): each class has more true positives than errors."""
        return matrices.is_diagonally_dominant(self._sample.confusion)

    @property
    def has_small_error_ratios(self) -> bool:
        """The paper's condition (11): each error ratio is below 1 / (n_classes - 1)."""
        return matrices.has_small_error_ratios(self._sample.confusion)

    def __repr__(self) -> str:
        return (
            f"<ErrorModel: {self.method} method, {len(self.classes)} classes, "
            f"{count_test_items(self._sample, 'test items')} ({self.test_set})>"
        )

    @classmethod
    def _build(
        cls, encoder: OutputEncoder, sample: LabelledSample, settings: Settings
    ) -> "ErrorModel":
        classes, outputs = encoder.classes, encoder.outputs
        if settings.shrinkage != 0 and len(outputs) > len(classes):
            raise ValueError(
                f"shrinkage blends in the raw counts, so every output must be a class, and "
                f"{show(outputs[len(classes) :].tolist())} is not. Set shrinkage=0."
            )
        if settings.method == "ratio_to_tp" and not (hits := sample.confusion.diagonal()).all():
            raise ValueError(
                f"Ratio-to-TP divides by true positives, and {show(classes[hits == 0].tolist())} "
                'has none. Use method="misclassification".'
            )
        return cls(encoder, sample, settings)

    def _declare(
        self, same_error_rates: bool, pool_groups: bool = True
    ) -> tuple[Settings, OutputEncoder]:
        """The settings and the encoder for one target."""
        if (stated := self._sample.stated) is not None and stated.is_guess.any():
            kinds = self.outputs if stated.by_output else self.classes
            raise ValueError(
                f"The rates of {show(kinds[stated.is_guess].tolist())} are a guess (a test size of "
                "0), which serves plan_labels only. To quantify, give the number of items behind "
                "them, or inf if they are known exactly."
            )
        settings = self._settings._replace(
            same_error_rates=check_flag(same_error_rates, "same_error_rates"),
            pool_groups=check_flag(pool_groups, "pool_groups"),
        )
        return settings, replace(self._encoder, keys=None) if same_error_rates else self._encoder

    def _audit(
        self,
        target: Classified,
        settings: Settings,
        encoder: OutputEncoder,
        options: dict[str, Any],
    ) -> Quantification:
        try:
            assembled = assemble(target, encoder, "raw", **options)
        except UnknownLabelsError as error:
            if not error.labels:
                raise
            encoder, sample = with_classes(encoder, self._sample, error.labels)
            settings = settings._replace(
                method="reclassification", from_target=False, shrinkage=0, has_test_set=False
            )
            return ErrorModel(encoder, sample, settings)._audit(target, settings, encoder, options)
        return self._answer(settings, *assembled)

    def _answer(
        self,
        settings: Settings,
        groups: Groups | None,
        target: Target,
        clusters_are_groups: bool = False,
    ) -> Quantification:
        encoder, sample = self._encoder, self._sample
        if clusters_are_groups and encoder.keys_are_clusters and not settings.same_error_rates:
            sample = replace(sample, keys=sample.clusters, clusters=None)
        describes_whole = settings.automatic and settings.from_target and sample.keys is None
        if describes_whole and len(target.output_counts) > 1 and not target.audited:
            raise ValueError(
                "A test set drawn from the whole target describes that whole, not groups whose "
                "class mixes differ. Give it its keys with by=, or pass its labels as audit=. Or "
                'choose a method: "misclassification" if it was drawn at random, '
                '"reclassification" if an output means the same in every group.'
            )
        if not (target.audited or (self.method == "probabilistic" and target.has_scores)):
            self._check_outputs(target)
        if settings.samples_target and not target.audited:
            sample = weigh_test_set(sample, target)
        estimate = correct(sample, target, settings)
        if self.method == "probabilistic" and encoder.columns is not None and not target.audited:
            is_unscored = positions(encoder.classes, encoder.columns) < 0
            estimate.confounded = estimate.confounded | is_unscored
        warn_of_confounding(estimate, encoder.classes)
        warn_of_drift(estimate, groups)
        return Quantification(estimate, settings, encoder.classes, encoder.outputs, groups)

    def _check_outputs(self, target: Target) -> None:
        n_classes, n_outputs = self._sample.shape
        if n_classes == n_outputs:
            return
        is_new = (target.output_counts.sum(axis=0) > 0) & (self._sample.confusion.sum(axis=0) == 0)
        if is_new[n_classes:].any():
            labels = self.outputs[n_classes:][is_new[n_classes:]].tolist()
            raise ValueError(
                f"The target has the output {show(labels)}, which is no class and which the test "
                "set never had. Add such items to the test set."
            )


def resolve_settings(
    method: str, test_set: str, shrinkage: float | str, has_probabilities: bool
) -> Settings:
    """Check the settings, and name the method that "auto" stands for."""
    check_option(method, "method", _METHODS)
    check_option(test_set, "test_set", ("separate", "from_target"))
    if shrinkage != "auto" and not (isinstance(shrinkage, Real) and 0 <= shrinkage <= 1):
        raise ValueError(f'shrinkage must be "auto" or a number from 0 to 1, not {shrinkage!r}.')
    if method == "probabilistic" and not has_probabilities:
        raise ValueError(
            'method="probabilistic" needs probabilities: use ErrorModel.from_probabilities, or a '
            "classifier with predict_proba or decision_function."
        )
    automatic = method == "auto"
    if automatic and test_set == "from_target":
        method = "reclassification"
    elif automatic:
        method = "probabilistic" if has_probabilities else "misclassification"
    return Settings(method, test_set == "from_target", shrinkage, automatic)


def _check_rows_suit_method(sample: LabelledSample, settings: Settings) -> None:
    """Rates can be turned the other way round only if each row has a real number of items."""
    assert sample.stated is not None
    sizes, by_output, is_guess = sample.stated
    if by_output != (settings.method == "reclassification") and (np.isinf(sizes) | is_guess).any():
        fitting = "reclassification" if by_output else "misclassification"
        raise ValueError(
            f"{settings.method} needs the rates the other way round, and test sizes of 0 or inf do "
            f'not say how common each row is. Pass method="{fitting}".'
        )


def _read_only(array: NDArray[Any]) -> NDArray[Any]:
    view = array.view()
    view.flags.writeable = False
    return view
