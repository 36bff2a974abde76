"""Lines up the labelled arrays of a dict: pandas' series and frames, and xarray's arrays.

Two axes with the same labels are the same axis, so the later one takes the order of the first."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from . import _arrow
from ._channel import Error
from ._columns import is_instance, listed


class _Axis(NamedTuple):
    member: str
    number: int
    labels: Any  # A pandas Index.
    dimension: object = None  # Its name in xarray.


def _axes(name: str, value: Any) -> list[_Axis]:
    if is_instance(value, "xarray", "DataArray"):
        labelled = [(k, each) for k, each in enumerate(value.dims) if each in value.indexes]
        return [_Axis(name, k, value.indexes[each], each) for k, each in labelled]
    if is_instance(value, "pandas", "Series", "DataFrame"):
        axes = [_Axis(name, k, labels) for k, labels in enumerate(value.axes)]
        return [axis for axis in axes if axis.number == 0 or not _is_default(axis.labels)]
    return []


def _is_default(labels: Any) -> bool:
    """Such labels may be only what pandas gives to values that have none."""
    return (
        labels.dtype.kind == "i"
        and labels.name is None
        and np.array_equal(labels, np.arange(len(labels)))
    )


def _take(value: Any, axis: int, places: Any) -> Any:
    if is_instance(value, "xarray", "DataArray"):
        return value.isel({value.dims[axis]: places})
    return value.take(places, axis=axis)


def _refuse(first: _Axis, axis: _Axis, fault: str) -> Error:
    return Error(
        f"data: error: '{first.member}' and '{axis.member}' {fault}\n"
        "Put them in one frame or, to pair them by position, pass their .to_numpy()."
    )


def _places(first: _Axis, axis: _Axis) -> Any:
    """Where the axis has each of the first one's labels, or None if they pair by position."""
    is_shared = first.labels.isin(axis.labels)
    if is_shared.all() and axis.labels.isin(first.labels).all():
        if not first.labels.is_unique:
            raise _refuse(first, axis, "have repeated labels, in different orders")
        return axis.labels.get_indexer(first.labels)
    if axis.dimension is not None and axis.dimension == first.dimension:
        raise _refuse(first, axis, f"have different coordinates for '{axis.dimension}'")
    if not is_shared.any() or _is_default(first.labels) or _is_default(axis.labels):
        return None
    # Slices such as y[1:] and y[:-1] are a lag, which is meant to pair by position.
    shared = int(is_shared.sum())
    for one, other in (first.labels, axis.labels), (axis.labels, first.labels):
        if one[-shared:].equals(other[:shared]):
            return None
    raise _refuse(first, axis, "have the same length, but share only some of their labels")


def _in_order_of_codes(members: Mapping[str, Any]) -> dict[str, Any]:
    """An axis that is named after a longer member, and labelled by integers, is indexed by them."""
    ordered = dict(members)
    lengths = {
        key: len(value)
        for name, value in members.items()
        if getattr(value, "ndim", 0) == 1 or isinstance(value, list)
        for key in (name, getattr(value, "name", None) or name)
    }
    for axis in (axis for name, value in members.items() for axis in _axes(name, value)):
        labels = axis.labels
        if labels.dtype.kind in "iu" and lengths.get(labels.name, 0) > len(labels):
            ordered[axis.member] = _take(ordered[axis.member], axis.number, labels.argsort())
    return ordered


def align(members: Mapping[str, Any], columns: Mapping[str, Any]) -> dict[str, Any]:
    """The columns are those of tables, which keep their order."""
    aligned = _in_order_of_codes(members)
    firsts = [axis for name, value in columns.items() for axis in _axes(name, value)]
    for axis in [axis for name, value in aligned.items() for axis in _axes(name, value)]:
        for first in firsts:
            if len(first.labels) != len(axis.labels):
                continue
            if first.labels.equals(axis.labels):
                break
            if (places := _places(first, axis)) is not None:
                _require_labels(members, first, axis)
                aligned[axis.member] = _take(aligned[axis.member], axis.number, places)
                break
        else:
            firsts.append(axis)
    return aligned


def stack(name: str, value: Any) -> Any:
    """A list of labelled arrays, each in the order of the first."""
    if not isinstance(value, list | tuple) or not value or not _axes(name, value[0]):
        return value
    return list(align({f"{name}[{k}]": each for k, each in enumerate(value)}, {}).values())


def _require_labels(members: Mapping[str, Any], first: _Axis, axis: _Axis) -> None:
    for name, value in members.items():
        is_sized = getattr(value, "shape", ()) or isinstance(value, list | tuple)
        if is_sized and len(value) == len(axis.labels) and not _axes(name, value):
            fault = f"are in different orders, and '{name}' has no labels to say which it follows"
            raise _refuse(first, axis, fault)


def labels_of(value: Any) -> tuple[Any, list[Any] | None]:
    """Those of the rows and of the columns. Each is None if the places are only numbered."""
    if is_instance(value, "polars", "DataFrame"):
        return None, value.columns
    if _arrow.is_arrow(value):
        return None, _arrow.names_of(value)
    axes = {each.number: each.labels for each in _axes("", value) if not _is_default(each.labels)}
    rank = getattr(value, "ndim", 0)
    rows = axes.get(0) if rank <= 2 else None
    return rows, listed(axes[1]) if rank == 2 and 1 in axes else None
