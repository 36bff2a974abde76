"""One column or array as the library's `mc_data_array`."""

import datetime
import decimal
import numbers
import sys
from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from . import _native

Array: TypeAlias = dict[str, Any]
_Mask: TypeAlias = NDArray[np.bool_]


def is_instance(value: object, library: str, *kinds: str) -> bool:
    """A library that is not loaded cannot have made the value."""
    return any(isinstance(value, getattr(sys.modules.get(library), kind, ())) for kind in kinds)


def convert(value: Any) -> Array:
    """Its type, values, mask and labels."""
    if is_instance(value, "polars", "Series"):
        return _from_polars(value)
    if is_instance(value, "pandas", "Series", "Index", "Categorical"):
        return _from_pandas(sys.modules["pandas"].Series(value, copy=False))
    if is_instance(value, "pandas", "DataFrame"):
        return stacked([_from_pandas(column) for _, column in value.items()], len(value))
    if is_instance(value, "polars", "DataFrame"):
        return stacked([_from_polars(column) for column in value.get_columns()], len(value))
    return from_numpy(np.asanyarray(value, dtype=object if _has_text(value) else None))


def stacked(columns: Sequence[Array], height: int) -> Array:
    """A frame's columns as a matrix, in which a blank is NaN."""
    if any(each["type"] in (_native.DATA_LABEL, _native.DATA_DATE) for each in columns):
        raise TypeError("a frame inside a dict is a matrix, so its columns must be numbers")
    filled = [
        each["values"]
        if each["missing"] is None
        else np.where(each["missing"], np.nan, each["values"])
        for each in columns
    ]
    return from_numpy(np.stack(filled, axis=1) if filled else np.empty((height, 0)))


def as_labels(array: Array) -> Array:
    """A float32 label is the short decimal that it prints as, and that a file would hold."""
    if array.get("precision") is None:
        return array
    distinct, places = np.unique(array["values"], return_inverse=True)
    short = distinct.astype(array["precision"]).astype(str).astype(np.float64)
    short = np.where(distinct == np.floor(distinct), distinct, short)
    return array | {"values": short[places].reshape(array["values"].shape)}


def _has_text(value: object) -> bool:
    """NumPy would turn a NaN in a list of labels into the label "nan"."""
    return isinstance(value, list | tuple) and str in set(map(type, value))


def _typed(kind: int, values: Any, missing: _Mask | None) -> Array:
    held = np.asarray(values, np.float64 if kind == _native.DATA_REAL else np.int64, order="C")
    mask = np.asarray(missing, order="C") if missing is not None and missing.any() else None
    return {"type": kind, "values": held, "missing": mask}


def from_numpy(values: NDArray[Any], missing: _Mask | None = None) -> Array:
    if is_instance(values, "numpy.ma", "MaskedArray"):
        values, missing = np.ma.getdata(values), np.ma.getmaskarray(values)
    kind = values.dtype.kind
    if kind == "c":
        # A complex number is a pair of its parts, as in JSON.
        missing = None if missing is None else np.stack([missing, missing], axis=-1)
        return from_numpy(np.stack([values.real, values.imag], axis=-1), missing)
    if kind == "f":
        precision = values.dtype if values.itemsize < 8 else None
        return _typed(_native.DATA_REAL, values, missing) | {"precision": precision}
    if kind == "b":
        return _typed(_native.DATA_BOOLEAN, values, missing)
    if kind == "i" or (kind == "u" and int(values.max(initial=0)) < 2**63):
        return _typed(_native.DATA_INTEGER, values, missing)
    if kind in "Mm":
        missing = np.isnat(values) if missing is None else missing | np.isnat(values)
    if kind == "M" and np.all((values == values.astype("M8[D]")) | missing):
        return _typed(_native.DATA_DATE, values.astype("M8[D]"), missing)
    if kind in "Mm":
        values = values.astype(str)
    places: dict[object, int] = {}
    found = [places.setdefault(each, len(places)) for each in values.ravel().tolist()]
    codes = np.array(found, np.int64).reshape(values.shape)
    return from_codes(codes if missing is None else np.where(missing, -1, codes), list(places))


def _is_null(value: Any) -> bool:
    return (
        value is None or value is getattr(sys.modules.get("pandas"), "NA", None) or value != value
    )


def _common_type(values: Sequence[object]) -> str | None:
    """NumPy's name for a type that holds all of these objects, unless only text does."""
    if all(isinstance(each, bool | np.bool_) for each in values):
        return "bool"
    if all(isinstance(each, numbers.Integral) for each in values):
        return "int64" if all(abs(int(each)) < 2**63 for each in values) else None  # type: ignore[call-overload]
    if all(isinstance(each, numbers.Real | decimal.Decimal) for each in values):
        return "float64"
    return "M8[D]" if all(type(each) is datetime.date for each in values) else None


def spell(value: object) -> bytes:
    if isinstance(value, float | np.floating) and value.is_integer():
        value = int(value)
    return (value.decode() if isinstance(value, bytes) else str(value)).encode()


def from_codes(codes: NDArray[Any], distinct: Sequence[Any], is_ordered: bool = False) -> Array:
    """Each code is a place among the distinct values, or -1 for a missing one."""
    is_kept = np.array([not _is_null(each) for each in distinct] + [False])
    kept = [each for each, keeps in zip(distinct, is_kept, strict=False) if keeps]
    missing, codes = ~is_kept[codes], (np.cumsum(is_kept) - 1)[codes]
    common = _common_type(kept) if kept and not is_ordered else None
    if common:
        is_single = all(isinstance(each, np.float32) for each in kept)
        return from_numpy(np.asarray(np.array(kept, "f4" if is_single else common)[codes]), missing)
    labels = {"labels": [spell(each) for each in kept], "label_count": len(kept)}
    return _typed(_native.DATA_LABEL, codes, missing) | labels | {"labels_are_ordered": is_ordered}


def listed(labels: Any) -> list[Any]:
    """The values of an index or an array. A float32 keeps its type, and so its spelling."""
    is_single = getattr(labels, "dtype", None) == np.float32
    return list(np.asarray(labels) if is_single else labels.tolist())


def _from_pandas(column: Any) -> Array:
    dtype = column.dtype
    if dtype.name == "category":
        return from_codes(column.cat.codes.to_numpy(), listed(dtype.categories), dtype.ordered)
    if dtype.name.startswith("dictionary<"):
        return _from_pandas(column.array.__arrow_array__().to_pandas())
    if getattr(dtype, "tz", None):
        return from_numpy(column.dt.tz_localize(None).to_numpy())
    if isinstance(dtype, np.dtype) and dtype.kind != "O":
        return from_numpy(column.to_numpy())
    if hasattr(dtype, "numpy_dtype") and dtype.kind in "biuf":
        filled = column.to_numpy(dtype.numpy_dtype, na_value=dtype.numpy_dtype.type(0))
        return from_numpy(filled, column.isna().to_numpy())
    try:
        codes, distinct = column.factorize()
    except (TypeError, NotImplementedError):
        # Cells such as lists are read as their text, so the library can name the row.
        codes, distinct = column.map(str).factorize()
    return from_codes(codes, distinct.tolist())


def _from_polars(column: Any) -> Array:
    polars, dtype = sys.modules["polars"], column.dtype
    missing = column.is_null().to_numpy()
    if dtype == polars.Boolean:
        return from_numpy(column.fill_null(False).to_numpy(), missing)
    if dtype.is_integer() and dtype != polars.Int128:
        return from_numpy(column.fill_null(0).to_numpy(), missing)
    if dtype == polars.Float32:
        return from_numpy(column.to_numpy(), missing)
    if dtype.is_numeric():
        return from_numpy(column.cast(polars.Float64).to_numpy(), missing)
    if dtype == polars.Datetime:
        return from_numpy(column.dt.replace_time_zone(None).to_numpy())
    if dtype == polars.Date:
        return from_numpy(column.to_numpy())
    if dtype != polars.Enum:
        if dtype not in (polars.String, polars.Categorical):
            column = polars.Series(
                [None if each is None else str(each) for each in column.to_list()]
            )
        text = column.cast(polars.String)
        column = text.cast(polars.Enum(text.drop_nulls().unique(maintain_order=True)))
    codes = column.to_physical().cast(polars.Int64).fill_null(-1).to_numpy()
    return from_codes(codes, column.dtype.categories.to_list(), dtype == polars.Enum)
