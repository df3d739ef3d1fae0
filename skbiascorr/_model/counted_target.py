"""Assemble a target of which only the amount of each output is known."""

from typing import Any

import numpy as np

from .._inputs.checks import check_whole
from .._inputs.counts import read_counts
from .._inputs.groups import Groups
from .._inputs.labels import Labels, as_labels, positions, show
from .._statistics.arrays import Floats, sum_by
from .._statistics.samples import LabelledSample
from .._statistics.target import Tally, Target
from .output_encoder import OutputEncoder
from .target import check_strata, read_blocks

PIXELS = 1e12  # that areas are made of: so many that they add no noise of their own
_AREAS_ADVICE = "For areas or shares of a map, use quantify_areas."


def assemble_counts(
    counts: Any, encoder: OutputEncoder, item_size: float, strata: Any
) -> tuple[Groups | None, Target]:
    groups, table = _read_blocks(counts, encoder, strata, "counts")
    tally = Tally.of_counts(check_whole(table, "counts", _AREAS_ADVICE), item_size)
    return groups, Target(tally, matches=encoder.match(groups))


def assemble_areas(areas: Any, encoder: OutputEncoder, strata: Any) -> tuple[Groups | None, Target]:
    groups, table = _read_blocks(areas, encoder, strata, "areas")
    pixel = (table.sum() or 1) / PIXELS
    tally = Tally.of_counts(table / pixel, pixel)._replace(counts=table.copy())
    return groups, Target(tally, matches=encoder.match(groups), of_areas=True)


def check_holds_test_set(target: Target, sample: LabelledSample, outputs: Labels) -> None:
    """Refuse counts that are too small to include a test set that was drawn from them."""
    counted = target.tally.items.sum(axis=(0, 1))
    labelled = np.bincount(sample.outputs, sample.counts, len(outputs))
    # Stated rates are rounded, and a test set with keys may be from other groups.
    is_short = labelled > counted + (0 if sample.stated is None else 0.5 + 0.01 * labelled)
    if sample.stated is not None and not np.isfinite(sample.stated.sizes).all():
        return
    if is_short.any() and counted.any() and sample.keys is None:
        at = is_short.argmax()
        raise ValueError(
            f"counts has {counted[at]:,.0f} items of {show(outputs[at : at + 1].tolist())}, but "
            f"the test set that was drawn from them has {labelled[at]:,.0f}. {_AREAS_ADVICE} For "
            'another target, build the model with test_set="separate".'
        )


def _read_blocks(
    amounts: Any, encoder: OutputEncoder, strata: Any, name: str
) -> tuple[Groups | None, Floats]:
    """The groups, and the amounts as (groups, strata, outputs)."""
    keys, table = read_counts(amounts, encoder.outputs, len(encoder.classes), name)
    if encoder.strata is None:
        check_strata(strata, None)
        return keys, (table if len(table) else np.zeros((1, table.shape[1])))[:, None]
    columns = {} if keys is None else keys.columns
    titles = _find_strata(columns, encoder.strata, strata, name)
    by = {title: column for title, column in columns.items() if title not in titles}
    own = {title: columns[title] for title in titles}
    groups, shape, blocks = read_blocks(len(table), encoder, by or None, own)
    return groups, sum_by(blocks, shape[0] * shape[1], table, None).reshape(shape)


def _find_strata(columns: dict[str, Labels], known: Labels, strata: Any, name: str) -> list[str]:
    """The keys that name the strata: those asked for, or the ones with the test set's levels."""
    if strata is not None:
        titles = [strata] if isinstance(strata, str) else list(strata)
        if not all(title in columns for title in titles):
            raise ValueError(f"strata must name keys of {name}, which has {show(list(columns))}.")
        return titles
    parts = [known]
    if isinstance(known[0], tuple):
        parts = [as_labels(list(set(part))) for part in zip(*known, strict=True)]
    titles = []
    for levels in parts:
        found = [title for title, keys in columns.items() if _has_any(keys, levels)]
        if len(found) > 1 and len(columns) == len(parts):
            return list(columns)
        if len(found) > 1:
            raise ValueError(
                f"The keys {show(found)} of {name} could each be the strata. Say which, as in "
                f"strata={found[-1]!r}."
            )
        if not found:
            raise ValueError(
                f"This model has error rates for each stratum, so {name} needs a key with their "
                f"levels, {show(levels.tolist())}, as in {{stratum: {{output: amount}}}}."
            )
        titles += found
    return titles


def _has_any(keys: Labels, levels: Labels) -> bool:
    if keys.dtype.kind == levels.dtype.kind == "M":  # dates are equal only in one unit
        keys = keys.astype(levels.dtype)
    return bool((positions(keys, levels) >= 0).any())
