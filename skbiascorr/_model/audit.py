"""Choose the items of a target to label, and quantify from their labels alone."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._inputs.checks import are_probabilities, check_length, check_probabilities
from .._inputs.classes import are_grades, with_alternative
from .._inputs.containers import number_values
from .._inputs.groups import read_keys
from .._inputs.item_numbers import read_confidence, require_confidence
from .._inputs.labels import Labels, as_labels, encode, factorize, is_missing, positions, show
from .._inputs.masks import is_raster, leave_out_masked
from .._inputs.probability_columns import Columns
from .._inputs.rows import refuse_dask
from .._inputs.spelling import check_spellings
from .._results.auditing import check_n_items
from .._results.quantification import Quantification
from .._statistics.arrays import Floats, Indices, row_maxima
from .._statistics.chances.doubt import doubt
from .._statistics.labelling.audit import draw_audit, output_chances
from .._statistics.samples import LabelledSample
from .._statistics.scores.confidence import ConfidenceScale, learn_scale, typical_scale
from .error_model import ErrorModel
from .output_encoder import OutputEncoder
from .settings import resolve_settings
from .target import Classified


def select_audit(
    outputs: ArrayLike,
    n_items: int,
    *,
    by: Any = None,
    random_state: int | np.random.Generator | None = None,
) -> Indices:
    """Draw the items to label for `audit=`, so that rare outputs are seen.

    The items of one output all have the same chance, so the labels serve any estimate that knows
    the outputs. Rare and doubtful outputs get more than their share, if there are at least two
    labels for each output. With a test set or a first round of labels,
    `Quantification.select_audit` needs fewer labels.

    Parameters
    ----------
    outputs : array-like of shape (n_target_items,) or (n_target_items, n_columns)
        The target's predicted labels, such as `quantifier.predict(X)`, or its probabilities if
        the predicted label is the most probable one. Masked items are never drawn.
    n_items : int
        How many to draw, from each group if there are groups. A smaller group is taken whole.
    by : array-like of shape (n_target_items,), or several such columns, optional
        Each item's group. Give the same keys to `quantify`, as `by=` or `strata=`, since the
        groups are then sampled at different rates.
    random_state : int or Generator, optional

    Returns
    -------
    ndarray of int
        Positions in the target, in ascending order. For a raster, they index `raster.flat`.

    Examples
    --------
    >>> import numpy as np
    >>> outputs = np.repeat(["common", "rare"], [990, 10])
    >>> rows = select_audit(outputs, 50, random_state=0)
    >>> np.unique(outputs[rows], return_counts=True)[1]
    array([45,  5])
    """
    n_items = check_n_items(n_items)
    outputs, keys, visible = leave_out_masked(outputs, is_raster(outputs), {"by": by})
    by = keys["by"]
    codes, confidence, doubts = _decide(outputs)
    groups = np.zeros(len(codes), np.intp) if by is None else read_keys(by, len(codes), "by")[1]
    if not len(codes):
        return np.zeros(0, np.intp)
    chances, rng = output_chances(codes, groups, doubts), np.random.default_rng(random_state)
    labelled = np.zeros(len(codes), bool)
    drawn = np.flatnonzero(draw_audit(codes, groups, chances, confidence, labelled, n_items, rng))
    return drawn if visible is None else visible[drawn]


def quantify_audited(
    outputs: ArrayLike,
    labels: ArrayLike,
    *,
    by: Any = None,
    y_pred: ArrayLike | None = None,
    confidence: ArrayLike | None = None,
    columns: ArrayLike | None = None,
    classes: ArrayLike | None = None,
    audit_weight: ArrayLike | None = None,
    sample_weight: ArrayLike | None = None,
    strata: Any = None,
    clusters: Any = None,
    pool_groups: bool = True,
) -> Quantification:
    """Correct the class sizes of items of which a random few are labelled. It needs no test set.

    Parameters
    ----------
    outputs : array-like of shape (n_items,) or (n_items, n_columns)
        Predicted labels, which may be a raster, or probabilities. Masked items are left out.
    labels : array-like of shape (n_items,)
        True labels for a random sample of each group (see `select_audit`), and missing values
        elsewhere.
    by : array-like of shape (n_items,), or several such columns, optional
        Each item's group. Groups borrow from one another, so a few labels in each go far.
    y_pred, columns
        As in `ErrorModel.from_probabilities`.
    classes : array-like of shape (n_classes,), optional
        The classes, in the order wanted. An output that is left out, such as "unsure", is an
        output only. By default, every label and output in sorted order.
    confidence, audit_weight, sample_weight, strata, clusters, pool_groups
        As in `ErrorModel.quantify`.

    Examples
    --------
    >>> outputs = ["pass"] * 6 + ["fail"] * 4
    >>> labels = ["pass", "pass", "fail", None, None, None, "fail", "fail", None, None]
    >>> quantify_audited(outputs, labels).class_sizes
    array([6., 4.])
    """
    refuse_dask(outputs, labels)
    options = {"y_pred": y_pred, "by": by, "audit": labels, "sample_weight": sample_weight}
    options |= {"strata": strata, "clusters": clusters}
    options |= {"confidence": confidence, "audit_weight": audit_weight}
    outputs, options, visible = leave_out_masked(outputs, is_raster(outputs), options)
    labels, y_pred = options["audit"], options["y_pred"]
    candidates, codes = number_values(labels, "labels")
    true = candidates[np.bincount(codes, minlength=len(candidates)) > 0]
    true = factorize(true[~is_missing(true)], "labels")[0]
    if not len(true):
        raise ValueError("labels holds no labels. Label a random sample of the items first.")

    layout = None
    if are_probabilities(outputs):
        values = check_probabilities(outputs, "outputs")
        known = true if y_pred is None else _union(true, factorize(y_pred, "y_pred")[0])
        truth = encode(labels, known, "labels", "a class", gaps=True)
        check_length(truth, len(values), "labels")
        layout = Columns.of_test_set(outputs, values, columns, classes, known, truth)
    possible = factorize(outputs, "outputs")[0] if layout is None else layout.labels
    if y_pred is not None:
        possible = _union(possible, factorize(y_pred, "y_pred")[0])
    is_graded = are_grades(true.tolist(), possible.tolist())
    if classes is not None:
        names = as_labels(np.asarray(classes, object).tolist())
    else:
        names = np.array([False, True]) if is_graded else _infer_classes(true, possible)
    if len(set(names.tolist())) < max(len(names), 2):
        raise ValueError(
            f"There must be at least two distinct classes, not {show(names.tolist())}. List them "
            "all, once each, in `classes`."
        )
    if (unlisted := positions(true, names) < 0).any():
        raise ValueError(f"labels has {show(true[unlisted].tolist())}, which `classes` leaves out.")
    extra = possible[is_graded | (positions(possible, names) < 0)]
    encoder = OutputEncoder(names, as_labels(names.tolist() + extra.tolist()), layout)
    encoder = replace(encoder, had_y_pred=y_pred is not None)
    if confidence is not None and layout is None:
        encoder = replace(
            encoder, scale=_learn_scale(encoder, outputs, labels, options["confidence"])
        )

    # In place of a test set: an output is its own class, or else any, until labels say otherwise.
    prior = np.eye(len(names), len(encoder.outputs))
    prior[:, len(names) :] = 1
    settings = resolve_settings("reclassification", "separate", 0.0, layout is not None)
    settings = settings._replace(has_test_set=False)
    model = ErrorModel(encoder, LabelledSample.from_matrix(prior), settings)
    return model.quantify(
        Classified(outputs, None, positions=visible), pool_groups=pool_groups, **options
    )


def _learn_scale(
    encoder: OutputEncoder, outputs: Any, labels: Any, confidence: Any
) -> ConfidenceScale:
    """Within an output the fit has one slope, which takes next to nothing from the residuals."""
    predicted = encode(outputs, encoder.outputs, "outputs", "an output")
    true = encode(labels, encoder.classes, "labels", "a class", gaps=True)
    check_length(true, len(predicted), "labels")
    scores = require_confidence(read_confidence(confidence, len(true)))
    typical, rows = typical_scale(scores, (len(encoder.classes), len(encoder.outputs))), true >= 0
    return learn_scale(typical, true[rows], predicted[rows], scores[rows])


def _infer_classes(true: Labels, outputs: Labels) -> Labels:
    """Every label and output."""
    seen, given = true.tolist(), outputs.tolist()
    strays = [output for output in given if output not in seen]
    check_spellings(strays, "outputs", seen, "labels", given)
    check_spellings(
        [label for label in seen if label not in given], "labels", given, "outputs", seen
    )
    if len(strays) == len(given) and min(len(seen), len(given)) > 1:
        raise ValueError(
            f"The outputs, {show(given)}, are none of the labels, {show(seen)}. Translate one into "
            "the other, or list the classes in `classes` if the outputs really are something else."
        )
    return with_alternative(_union(true, outputs))


def _union(first: Labels, second: Labels) -> Labels:
    return factorize(first.tolist() + second.tolist(), "labels")[0]


def _decide(outputs: Any) -> tuple[Indices, Floats, Floats | None]:
    """Each item's output, and its probability."""
    if are_probabilities(outputs):
        probabilities = check_probabilities(outputs, "outputs")
        if probabilities.shape[1] == 1:
            probabilities = np.hstack([1 - probabilities, probabilities])
        return *row_maxima(probabilities), doubt(probabilities)
    codes = factorize(outputs, "outputs")[1]
    return codes, np.ones(len(codes)), None
