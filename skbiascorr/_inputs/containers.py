"""Number the values of a column, by the fastest route that its container offers."""

import datetime
import sys
from collections import defaultdict
from collections.abc import Collection
from itertools import count, islice
from typing import Any

import narwhals as nw
import numpy as np
from numpy.typing import NDArray

from .._statistics.arrays import Flags, Indices
from .._statistics.threads import blocks, by_blocks
from .checks import TAGS_ADVICE
from .spelling import instant

Numbered = tuple[NDArray[Any], Indices]

_SAMPLE_SIZE = 2**12


def number_values(values: Any, name: str) -> Numbered:
    """Candidate values, some perhaps unused or missing, and each item's position among them."""
    if not isinstance(values, np.ndarray):
        if nw.dependencies.is_into_dataframe(values):
            frame = nw.from_native(values, eager_only=True)
            if frame.shape[1] != 1:
                raise _shape_error(name, frame.shape)
            values = frame[:, 0].to_native()
        if hasattr(values, "factorize") and _is_boxed(values.dtype):
            return _number_pandas(values, name)
        if _is_arrow(values):
            return _number_arrow(values, name)
        if nw.dependencies.is_polars_series(values) and not values.dtype.is_numeric():
            return _number_polars(values, name)
        # numpy would turn a list of 1, "a" and nan into text.
        if isinstance(values, list | tuple):
            if not values or not isinstance(values[0], list | np.ndarray):
                return _number_objects(values, name)
            values = np.array(values, object)
    if np.ma.isMaskedArray(values) and values.ndim == 1:
        hidden = np.ma.getmaskarray(values)
        candidates, shown = _number_array(values.compressed(), name)
        codes = np.full(len(values), len(candidates))
        codes[~hidden] = shown
        return _objects([*candidates, None]), codes
    if np.ma.isMaskedArray(values) and values.shape[1:] == (1,):
        return number_values(values[:, 0], name)
    array = np.asarray(values)
    if array.ndim == 2 and array.shape[1] == 1:
        array = array[:, 0]
    if array.ndim != 1:
        raise _shape_error(name, array.shape)
    return _number_array(array, name)


def is_ordered(values: Any) -> bool:
    """Whether a column's categories have a declared order."""
    kind = values.type if _is_arrow(values) else getattr(values, "dtype", None)
    return bool(getattr(kind, "ordered", False))


def _is_arrow(values: Any) -> bool:
    pa = sys.modules.get("pyarrow")
    return pa is not None and isinstance(values, pa.Array | pa.ChunkedArray)


def _number_arrow(values: Any, name: str) -> Numbered:
    """numpy would fill a dictionary's nulls with a category, and drop a time's zone."""
    pa = sys.modules["pyarrow"]
    if pa.types.is_nested(values.type):
        raise _tags_error(name)
    if pa.types.is_integer(values.type) or pa.types.is_floating(values.type):
        return _number_array(np.asarray(values), name)
    coded = values if pa.types.is_dictionary(values.type) else values.dictionary_encode()
    if isinstance(coded, pa.ChunkedArray):
        coded = coded.unify_dictionaries().combine_chunks()
    codes = coded.indices.cast(pa.int64()).fill_null(len(coded.dictionary))
    return _objects([*coded.dictionary.to_pylist(), None]), codes.to_numpy()


def _is_boxed(dtype: Any) -> bool:
    return not isinstance(dtype, np.dtype) or dtype.kind == "O"


def _number_pandas(values: Any, name: str) -> Numbered:
    if hasattr(values.dtype, "pyarrow_dtype"):
        return _number_arrow(getattr(values, "array", values).__arrow_array__(), name)
    first = np.asarray(values)[0] if values.dtype == object and len(values) else None
    if isinstance(first, datetime.datetime | list | set | np.ndarray):
        return _number_objects(values.tolist(), name)
    if values.dtype == "category":
        categorical = getattr(values, "array", values)
        codes, distinct = categorical.codes, categorical.categories
    else:
        codes, distinct = values.factorize()
    if codes.min(initial=0) >= 0:
        return _objects(distinct.tolist()), codes
    # pandas codes a missing value as -1.
    return _objects([*distinct, None]), np.where(codes < 0, np.intp(len(distinct)), codes)


def _number_polars(values: Any, name: str) -> Numbered:
    import polars as pl

    if values.dtype == pl.List:
        raise _tags_error(name)
    if values.dtype == pl.String:
        # A sample nearly always has every label, which spares a pass over them all.
        for seen in (values.gather_every(len(values) // _SAMPLE_SIZE + 1), values):
            coded = values.cast(pl.Enum(seen.unique().drop_nulls()), strict=False)
            if coded.null_count() == values.null_count():
                break
        values = coded
    if values.dtype not in (pl.Categorical, pl.Enum):
        distinct = values.unique()
        codes = values.replace_strict(distinct, np.arange(len(distinct)))
        return _objects(distinct.to_list()), codes.to_numpy()
    codes = values.to_physical()
    candidates = list(islice(values.dtype.categories, (codes.max() or 0) + 1))
    if values.has_nulls():
        codes = codes.cast(pl.Int64).fill_null(len(candidates))
        candidates.append(None)
    return _objects(candidates), codes.to_numpy()


def _number_array(array: NDArray[Any], name: str) -> Numbered:
    kind = array.dtype.kind
    if kind == "b":
        return np.array([False, True]), array.view(np.uint8)
    if kind in "OT":
        return _number_objects(array, name)
    if kind in "iuf" and len(array) and (numbered := _number_whole(array)):
        return numbered
    if len(array) <= 4 * _SAMPLE_SIZE:
        return np.unique(array, return_inverse=True)

    # Looking items up among a sample's values is far quicker than sorting them all. The sample's
    # steps are uneven, as keys often repeat in a cycle.
    common = np.unique(array[np.random.default_rng(0).integers(len(array), size=_SAMPLE_SIZE)])

    def look_up(rows: slice) -> tuple[Indices, Flags]:
        places = common[:-1].searchsorted(array[rows])
        return places, common.take(places) != array[rows]

    codes, is_missed = by_blocks(look_up, blocks(len(array), array.itemsize // 8), len(array))
    missed = np.flatnonzero(is_missed)
    rare, rare_codes = np.unique(array[missed], return_inverse=True)
    codes[missed] = len(common) + rare_codes
    return np.concatenate([common, rare]), codes


def _number_whole(array: NDArray[Any]) -> Numbered | None:
    """Whole numbers in a narrow range are their own codes. NaN gets the one after the last."""
    lesser, greater = (np.fmin, np.fmax) if array.dtype.kind == "f" else (np.minimum, np.maximum)
    least, most = lesser.reduce(array), greater.reduce(array)
    if not (float(most) - float(least) < 16 + min(len(array), 2**20) and abs(float(most)) < 2**53):
        return None
    least, most = int(least), int(most)
    candidates: NDArray[Any] = np.arange(least, most + 1)
    if array.dtype.kind == "f" and (is_nan := np.isnan(array)).any():
        candidates, array = (
            np.append(candidates, np.nan),
            np.where(is_nan, np.float64(most + 1), array),
        )
    whole = array.astype(np.intp, copy=False)
    if array.dtype.kind == "f" and (whole != array).any():
        return None
    return candidates, whole - least if least else whole


def _number_objects(values: Collection[Any], name: str) -> Numbered:
    try:
        distinct, codes = _number_hashable(values)
    except TypeError:  # lists or sets
        raise _tags_error(name) from None
    if datetime.datetime in set(map(type, distinct)):
        codes = _number_hashable(list(map(instant, values)))[1]
        distinct = _objects(values)[np.unique(codes, return_index=True)[1]]
    return distinct, codes


def _number_hashable(values: Collection[Any]) -> Numbered:
    index: dict[Any, int] = defaultdict(count().__next__)
    codes = np.fromiter(map(index.__getitem__, values), np.intp, len(values))
    return _objects(index), codes


def _objects(values: Collection[Any]) -> NDArray[Any]:
    return np.fromiter(values, object, len(values))


def _shape_error(name: str, shape: tuple[int, ...]) -> ValueError:
    advice = f" Flatten a raster with np.ravel. {TAGS_ADVICE}" if len(shape) == 2 else ""
    return ValueError(
        f"{name} must hold one label for each item, but its shape is {shape}.{advice}"
    )


def _tags_error(name: str) -> ValueError:
    return ValueError(f"{name} must hold one label for each item, not several. {TAGS_ADVICE}")
