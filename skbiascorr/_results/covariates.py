"""Read what the user knows of each group: its exposure, and covariates for a regression."""

from collections.abc import Mapping
from typing import Any

import narwhals as nw
import numpy as np

from .._inputs.checks import as_floats
from .._inputs.containers import number_values
from .._inputs.groups import Groups, read_keys
from .._inputs.labels import Labels, is_missing, show
from .._inputs.rows import take_rows
from .._statistics.arrays import Floats, Indices
from .keys import is_keyed, match_keys, match_rows, times_of

_FORMS = (
    "covariates takes a frame with the groups' keys as its index or among its columns, or a "
    'mapping such as {"treatment": {"site a": "control", ...}}.'
)


def read_exposure(exposure: Any, groups: Groups) -> tuple[Floats, list[Any]]:
    """Each group's exposure, NaN if it has none, and the keys with exposure that are no group."""
    if exposure is None:
        return np.ones(len(groups)), []
    if is_keyed(exposure):
        values, rows, strays = match_keys(exposure, groups, "exposure")
        given = np.append(as_floats(values, "exposure"), np.nan)
        return given[rows], [key for key in strays if np.any(np.asarray(exposure[key], float) > 0)]
    effort = as_floats(exposure, "exposure")
    if effort.shape != (len(groups),):
        raise ValueError(
            f"exposure needs one number for each of the {len(groups)} groups, in the order of "
            f"index or by key, but its shape is {effort.shape}."
        )
    return effort, []


def read_covariates(covariates: Any, groups: Groups, used: Indices) -> tuple[Labels, Floats]:
    """The names of the coefficients, and their columns for the `used` groups."""
    names: list[str] = []
    columns: list[Floats] = []
    for title, (values, rows) in _matched(covariates, groups).items():
        candidates, codes = number_values(values, f"The covariate {title!r}")
        is_lacking = np.append(is_missing(candidates)[codes], True)[rows[used]]
        if is_lacking.any():
            raise ValueError(
                f"The covariate {title!r} is missing for the groups "
                f"{show(groups.names(used[is_lacking]))}. {_FORMS}"
            )
        own_names, own_columns = _encoded(title, take_rows(values, rows[used]))
        names += own_names
        columns += own_columns
    if not names:
        raise ValueError(f"There is no covariate, only keys. {_FORMS}")
    design = np.column_stack(columns)
    _check_rank(names, design)
    return np.array(names), design


def _matched(covariates: Any, groups: Groups) -> dict[str, tuple[Any, Indices]]:
    """Each covariate's values, with the row of each group or -1."""
    if isinstance(covariates, str):
        covariates = [covariates]
    if isinstance(covariates, list) and all(name in [*groups.columns] for name in covariates):
        covariates = {name: groups.columns[name] for name in covariates}
    if nw.dependencies.is_into_dataframe(covariates):
        return _from_frame(covariates, groups)
    if nw.dependencies.is_pandas_series(covariates):
        covariates = {covariates.name or "covariate": covariates}
    if not isinstance(covariates, Mapping):
        raise TypeError(_FORMS)
    if not any(np.ndim(own) or is_keyed(own) for own in covariates.values()):
        covariates = {"covariate": covariates}
    elif all(isinstance(own, Mapping) for own in covariates.values()) and any(
        key in groups for key in covariates
    ):
        titles = dict.fromkeys(title for own in covariates.values() for title in own)
        covariates = {t: {key: own.get(t) for key, own in covariates.items()} for t in titles}
    return {str(title): _column(str(title), own, groups) for title, own in covariates.items()}


def _column(title: str, values: Any, groups: Groups) -> tuple[Any, Indices]:
    if is_keyed(values):
        listed, rows, _ = match_keys(values, groups, f"The covariate {title!r}")
        return np.fromiter(listed, object) if isinstance(values, Mapping) else values, rows
    if np.shape(values) != (len(groups),):
        raise ValueError(
            f"The covariate {title!r} needs a value for each of the {len(groups)} groups, in the "
            f"order of index or by key, but its shape is {np.shape(values)}."
        )
    is_list = isinstance(values, list | tuple | range)
    return np.fromiter(values, object) if is_list else values, np.arange(len(groups))


def _from_frame(native: Any, groups: Groups) -> dict[str, tuple[Any, Indices]]:
    frame = nw.from_native(native, eager_only=True)
    columns = {str(column.name): column.to_native() for column in frame.iter_columns()}
    index = nw.maybe_get_index(frame)
    titles = [name for name in groups.columns if name in columns]
    if index is not None and (not titles or all(name in groups.columns for name in index.names)):
        rows = match_rows(list(index), groups, "covariates", index.names)[0]
    elif titles:
        parts = [list(columns.pop(title)) for title in titles]
        keys = parts[0] if len(parts) == 1 else list(zip(*parts, strict=True))
        rows = match_rows(keys, groups, "covariates", titles)[0]
    else:
        raise ValueError(f"covariates has no column {show(list(groups.columns))}. {_FORMS}")
    return {title: (values, rows) for title, values in columns.items()}


def _encoded(title: str, values: Any) -> tuple[list[str], list[Floats]]:
    """Numbers and times as they are, and each category against the first."""
    levels, codes = read_keys({title: values}, len(values), f"The covariate {title!r}")
    if len(levels) < 2:
        raise ValueError(f"The covariate {title!r} is the same for all groups, so leave it out.")
    is_category = str(getattr(values, "dtype", "")).lower().startswith(("categ", "enum"))
    if levels.index.dtype.kind == "b":
        return [title], [codes.astype(float)]
    if levels.index.dtype.kind == "f" and not np.isfinite(levels.index).all():
        raise ValueError(f"The covariate {title!r} has infinite values.")
    if not is_category and (numbers := times_of(levels)[0]) is not None:
        return [title], [numbers[codes]]
    names = levels.names()
    order: Indices = np.arange(len(levels))
    if hasattr(getattr(values, "cat", None), "codes"):  # pandas' order, even if it is "unordered"
        order = codes[np.unique(values.cat.codes, return_index=True)[1]]
    first, *others = order
    return (
        [f"{title}: {names[level]} - {names[first]}" for level in others],
        [1.0 * (codes == level) for level in others],
    )


def _check_rank(names: list[str], columns: Floats) -> None:
    if len(names) >= len(columns):
        raise ValueError(
            f"{len(names):,} coefficients and an intercept need more than {len(columns):,} groups. "
            "Leave some covariates out, and any column that only names the groups."
        )
    standardised = (columns - columns.mean(axis=0)) / columns.std(axis=0)
    is_new = np.abs(np.linalg.qr(standardised).R.diagonal()) > 1e-7 * np.sqrt(len(columns))
    if not is_new.all():
        raise ValueError(
            f"The covariate {names[is_new.argmin()]!r} follows from those before it, so their "
            "effects cannot be told apart. Leave one of them out."
        )
