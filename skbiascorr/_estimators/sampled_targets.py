"""Draw targets with known class sizes from labelled items, and quantify them together."""

from __future__ import annotations

import warnings
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.utils import indexable

from .._inputs.labels import encode
from .._inputs.rows import count_rows, take_rows
from .._model.error_model import ErrorModel
from .._model.target import Classified
from .._statistics.arrays import positions_of_codes
from ..exceptions import DriftWarning, IdentifiabilityWarning
from .classifiers import Classifiers, Predictions
from .fit_data import FitData, pick

DEFAULT_SAMPLES = 100
DEFAULT_SAMPLE_SIZE = 500
MOST_VALUES_AT_ONCE = 20_000_000


@dataclass(frozen=True)
class SampleResults:
    """Arrays of shape (n_samples, n_classes), in items; the intervals add a last axis."""

    true_sizes: np.ndarray
    estimated_sizes: np.ndarray
    output_counts: np.ndarray
    intervals: np.ndarray
    has_repeats: np.ndarray

    @property
    def totals(self) -> np.ndarray:
        """The size of each sample, of shape (n_samples, 1)."""
        return self.true_sizes.sum(axis=1, keepdims=True)


def positions_by_code(codes: np.ndarray) -> list[np.ndarray]:
    """Return the positions that hold each code, leaving out the codes that never occur."""
    return [rows for rows in positions_of_codes(codes, int(codes.max()) + 1) if len(rows)]


def draw_with_sizes(
    members: Sequence[np.ndarray], class_sizes: Iterable[np.ndarray], rng: np.random.Generator
) -> list[np.ndarray]:
    """Draw one sample for each row of class sizes, from the positions of each class's items.

    A sample repeats items only if some class has too few, and is then drawn with replacement
    throughout, so that its variance has one form.
    """
    available = np.array([len(rows) for rows in members])
    everyone, starts = np.concatenate(members), available.cumsum() - available
    samples = []
    for sizes in class_sizes:
        if np.any(sizes > available):
            samples.append(everyone[starts.repeat(sizes) + rng.integers(available.repeat(sizes))])
        else:
            present = np.flatnonzero(sizes).tolist()
            drawn = [rng.choice(members[c], sizes[c], replace=False) for c in present]
            samples.append(np.concatenate(drawn))
    return samples


def draw_dirichlet(
    class_codes: np.ndarray,
    rng: np.random.Generator,
    n_samples: int = DEFAULT_SAMPLES,
    sample_size: int = DEFAULT_SAMPLE_SIZE,
    concentration: float = 1.0,
) -> list[np.ndarray]:
    """Draw samples whose class mixes follow a symmetric Dirichlet distribution."""
    members = positions_by_code(class_codes)
    mixes = rng.dirichlet(np.full(len(members), concentration), n_samples)
    return draw_with_sizes(members, rng.multinomial(sample_size, mixes), rng)


def quantify_samples(
    model: ErrorModel,
    classifiers: Classifiers | None,
    pool: FitData,
    samples: Sequence[np.ndarray],
    verbose: int = 0,
    confidence_level: float | None = None,
    keys: np.ndarray | None = None,
) -> SampleResults:
    """Quantify samples of a pool, whose `X` holds the outputs already if there are no classifiers.

    The intervals are NaN, and cost nothing, without a `confidence_level`. With `keys`, the samples
    are those natural groups in order. Otherwise only their class mix differs from the pool's.
    """
    if model.test_set == "from_target" and model.method == "reclassification":
        raise ValueError(
            "A quantifier with test_set='from_target' describes that one target, so it cannot be "
            "scored on others. Use test_set='separate' to score or cross-validate."
        )
    n_classes = len(model.classes)
    class_codes = encode(pool.y, model.classes, "y", "a class")
    outputs, places, shares = Predictions(model.outputs, [pool.X], None), np.arange(len(pool)), None
    if classifiers is not None:
        outputs, places = _classify_drawn(classifiers, pool.X, samples, verbose)
        shares = classifiers.shares
    true_sizes = np.array(
        [
            np.bincount(class_codes[rows], pick(pool.sample_weight, rows), n_classes)
            for rows in samples
        ]
    )
    has_repeats = np.array([not np.diff(np.sort(rows)).all() for rows in samples])
    estimated_sizes, output_counts = np.empty((2, len(samples), n_classes))
    intervals = np.full((len(samples), n_classes, 2), np.nan)

    # Repeated items carry the pool's own sampling noise, which is no fault of the quantifier.
    values_per_sample = max(map(len, samples)) * outputs.values_per_item + n_classes**2
    batch_size = max(MOST_VALUES_AT_ONCE // values_per_sample, 1)
    for chosen, source in [(~has_repeats, None), (has_repeats, (pool.y, pool.strata))]:
        for start in range(0, chosen.sum(), batch_size):
            batch = np.flatnonzero(chosen)[start : start + batch_size]
            rows = np.concatenate([samples[sample] for sample in batch])
            numbers = np.repeat(batch, [len(samples[sample]) for sample in batch])
            drawn = outputs.take(places[rows])
            with warnings.catch_warnings():
                # The errors that these warn of are being measured, against the true labels.
                warnings.simplefilter("ignore", DriftWarning)
                warnings.simplefilter("ignore", IdentifiabilityWarning)
                result = model.quantify(
                    Classified(drawn, Predictions.for_error_model, shares, source),
                    by=numbers if keys is None else keys[rows],
                    sample_weight=pick(pool.sample_weight, rows),
                    strata=pick(pool.strata, rows),
                    clusters=pick(pool.groups, rows),
                    same_error_rates=keys is None,
                )
                estimated_sizes[batch] = result.class_sizes
                output_counts[batch] = result.output_counts[:, :n_classes]
                if confidence_level is not None:
                    intervals[batch] = result.confidence_intervals(
                        confidence_level=confidence_level
                    )
    return SampleResults(true_sizes, estimated_sizes, output_counts, intervals, has_repeats)


def _classify_drawn(
    classifiers: Classifiers, X: Any, samples: Sequence[np.ndarray], verbose: int
) -> tuple[Predictions, np.ndarray]:
    """Classify each item that was drawn once. Also return each item's row in those outputs."""
    places = np.arange(count_rows(X))
    if sum(map(len, samples)) < len(places):
        drawn = np.unique(np.concatenate(samples))
        X, places[drawn] = take_rows(indexable(X)[0], drawn), np.arange(len(drawn))
    return classifiers.classify(X, verbose), places
