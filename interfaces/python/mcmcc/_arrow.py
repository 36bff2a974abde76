"""Reads any table or column that offers Arrow's C stream or C data interface.

The structures and the layouts are those of Arrow's specification, which promises to keep them."""

from __future__ import annotations

import ctypes
import datetime
import os
from collections.abc import Iterator
from ctypes import CFUNCTYPE, POINTER, c_char_p, c_int, c_int64, c_void_p
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ._columns import Array, from_codes, from_numpy, is_instance, stacked

# Arrow's letter for each type of number, and NumPy's.
_NUMBERS = dict(zip("cCsSiIlLefg", "bBhHiIqQefd", strict=True))
_UNITS = {"s": "s", "m": "ms", "u": "us", "n": "ns"}
_DICTIONARY_IS_ORDERED = 1
_LONGEST_INLINE_TEXT = 12


class _Owned(ctypes.Structure):
    def release_now(self) -> None:
        if self.release:
            self.release(ctypes.addressof(self))


class _Schema(_Owned):
    pass


class _Chunk(_Owned):
    pass


_OWNER: list[Any] = [("release", CFUNCTYPE(None, c_void_p)), ("private_data", c_void_p)]
_Schema._fields_ = [
    ("format", c_char_p),
    ("name", c_char_p),
    ("metadata", c_void_p),
    ("flags", c_int64),
    ("n_children", c_int64),
    ("children", POINTER(POINTER(_Schema))),
    ("dictionary", POINTER(_Schema)),
    *_OWNER,
]
_Chunk._fields_ = [
    *((name, c_int64) for name in ("length", "null_count", "offset", "n_buffers", "n_children")),
    ("buffers", POINTER(c_void_p)),
    ("children", POINTER(POINTER(_Chunk))),
    ("dictionary", POINTER(_Chunk)),
    *_OWNER,
]


class _Stream(_Owned):
    _fields_ = [
        ("get_schema", CFUNCTYPE(c_int, c_void_p, c_void_p)),
        ("get_next", CFUNCTYPE(c_int, c_void_p, c_void_p)),
        ("get_last_error", CFUNCTYPE(c_char_p, c_void_p)),
        *_OWNER,
    ]


_capsule_pointer = ctypes.PYFUNCTYPE(c_void_p, ctypes.py_object, c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


class _Export:
    """The schema and the chunks that an object exported. They last as long as this does."""

    def __init__(self, source: Any) -> None:
        self.owned: list[_Owned] = []
        if not hasattr(source, "__arrow_c_stream__"):
            self.capsules = source.__arrow_c_array__()
            self.schema = _Schema.from_address(_capsule_pointer(self.capsules[0], b"arrow_schema"))
            self.chunks = [_Chunk.from_address(_capsule_pointer(self.capsules[1], b"arrow_array"))]
            return
        self.capsules = source.__arrow_c_stream__()
        stream = _Stream.from_address(_capsule_pointer(self.capsules, b"arrow_array_stream"))
        self.schema, self.chunks = _Schema(), []
        self._fetch(stream, stream.get_schema, self.schema)
        while self._fetch(stream, stream.get_next, chunk := _Chunk()):
            self.chunks.append(chunk)

    def _fetch(self, stream: _Stream, call: Any, room: _Owned) -> bool:
        if code := call(ctypes.addressof(stream), ctypes.addressof(room)):
            message = stream.get_last_error(ctypes.addressof(stream))
            cause = message.decode(errors="replace") if message else os.strerror(code)
            raise ValueError(f"the Arrow stream failed: {cause}")
        self.owned.append(room)
        return bool(room.release)

    def __del__(self) -> None:
        for each in self.owned:
            each.release_now()


class _Slice(NamedTuple):
    chunk: _Chunk
    start: int  # In its buffers.
    length: int

    @staticmethod
    def whole(chunk: _Chunk) -> _Slice:
        return _Slice(chunk, chunk.offset, chunk.length)

    def buffer(self, number: int, dtype: str, count: int) -> NDArray[Any]:
        size = count * np.dtype(dtype).itemsize
        held: Any = (ctypes.c_char * size).from_address(self.chunk.buffers[number]) if size else b""
        return np.frombuffer(held, dtype)

    def values(self, dtype: str, extra: int = 0) -> NDArray[Any]:
        return self.buffer(1, dtype, self.start + self.length + extra)[self.start :]

    def bits(self, number: int) -> NDArray[np.bool_]:
        packed = self.buffer(number, "u1", (self.start + self.length + 7) // 8)
        return np.unpackbits(packed, bitorder="little")[self.start :][: self.length].astype(bool)

    def missing(self) -> NDArray[np.bool_]:
        if self.chunk.null_count and self.chunk.n_buffers and self.chunk.buffers[0]:
            return ~self.bits(0)
        return np.zeros(self.length, bool)


class Column:
    """Nothing is read until it is converted."""

    def __init__(self, export: _Export, schema: _Schema, slices: list[_Slice]) -> None:
        self.export, self.schema = export, schema
        self.slices = [each for each in slices if each.length]

    def __len__(self) -> int:
        return sum(each.length for each in self.slices)

    @property
    def is_table(self) -> bool:
        return bool(self.schema.format == b"+s")

    def children(self) -> Iterator[tuple[str, Column]]:
        for k in range(self.schema.n_children):
            schema = self.schema.children[k].contents
            chunks = [(each, each.chunk.children[k].contents) for each in self.slices]
            slices = [_Slice(own, own.offset + each.start, each.length) for each, own in chunks]
            yield (schema.name or b"").decode(errors="replace"), Column(self.export, schema, slices)


def is_arrow(value: object) -> bool:
    """Some libraries have types and labels that Arrow lacks, so they are read directly."""
    kinds = "Series", "DataFrame", "DataArray"
    if any(is_instance(value, each, *kinds) for each in ("pandas", "polars", "xarray")):
        return False
    exports = hasattr(value, "__arrow_c_stream__") or hasattr(value, "__arrow_c_array__")
    return exports or isinstance(value, Column)


def opened(value: Any) -> Column:
    """A stream may be read only once, so its column stands for it from then on."""
    if isinstance(value, Column):
        return value
    export = _Export(value)
    return Column(export, export.schema, [_Slice.whole(chunk) for chunk in export.chunks])


def columns_of(table: Any) -> Iterator[tuple[str, Column]]:
    whole = opened(table)
    if not whole.is_table:
        raise TypeError("the data are one Arrow column, so put it in a dict under its name")
    return whole.children()


def names_of(value: Column) -> list[str] | None:
    return [name for name, _ in value.children()] if value.is_table else None


def _texts(part: _Slice, form: str) -> list[bytes]:
    if not form.startswith("v"):
        ends = part.values("i8" if form.isupper() else "i4", 1).tolist()
        text = part.buffer(2, "u1", ends[-1])[ends[0] :].tobytes()
        return [text[a - ends[0] : b - ends[0]] for a, b in zip(ends, ends[1:], strict=False)]
    views = part.values("V16").view("i4").reshape(-1, 4)
    return [
        b""
        if is_missing
        else views[row, 1:].tobytes()[:size]
        if size <= _LONGEST_INLINE_TEXT
        else ctypes.string_at(part.chunk.buffers[2 + buffer] + start, size)
        for row, ((size, _, buffer, start), is_missing) in enumerate(
            zip(views.tolist(), part.missing(), strict=True)
        )
    ]


def _local(times: NDArray[Any], zone: str) -> NDArray[Any]:
    """Zones are whole quarter hours from UTC, so each quarter is looked up once."""
    from zoneinfo import ZoneInfo

    is_offset = zone[0] in "+-"
    place = datetime.datetime.strptime(zone, "%z").tzinfo if is_offset else ZoneInfo(zone)
    quarters, found = np.unique(times.astype("M8[15m]").view("i8"), return_inverse=True)
    moments = (datetime.datetime.fromtimestamp(900 * each, place) for each in quarters.tolist())
    local: NDArray[Any] = times + np.array([each.utcoffset() for each in moments], "m8[s]")[found]
    return local


def _values(part: _Slice, form: str) -> NDArray[Any]:
    if form in _NUMBERS:
        return part.values(_NUMBERS[form])
    if form == "b":
        return part.bits(1)
    if form == "n":
        return np.full(part.length, np.nan)
    if form in ("u", "U", "z", "Z", "vu", "vz"):
        return np.array(_texts(part, form), object)
    if form in ("tdD", "tdm"):
        return part.values("i4").astype("M8[D]") if form == "tdD" else part.values("M8[ms]")
    if form.startswith("ts"):
        times = np.where(part.missing(), 0, part.values("i8")).view(f"M8[{_UNITS[form[2]]}]")
        return _local(times, form[4:]) if form[4:] else times
    if form.startswith("tD"):
        return part.values(f"m8[{_UNITS[form[2]]}]")
    if form.startswith("d:"):
        _, scale, bits, *_ = map(int, [*form[2:].split(","), "128"])
        cells = part.values(f"V{bits // 8}").tolist()
        wholes = (int.from_bytes(cell, "little", signed=True) for cell in cells)
        return np.array([float(f"{whole}e{-scale}") for whole in wholes])
    raise TypeError(f"an Arrow column of the format {form!r} is not numbers, dates or text")


def _from_dictionary(column: Column) -> Array:
    """Each chunk has a dictionary of its own."""
    places: dict[object, int] = {}
    codes = [np.empty(0, np.int64)]
    is_ordered = bool(column.schema.flags & _DICTIONARY_IS_ORDERED)
    for part in column.slices:
        entries = _Slice.whole(part.chunk.dictionary.contents)
        values = _values(entries, column.schema.dictionary.contents.format.decode())
        known = [
            -1 if is_missing else places.setdefault(each, len(places))
            for each, is_missing in zip(
                values if values.dtype == np.float32 else values.tolist(),
                entries.missing(),
                strict=True,
            )
        ]
        if is_ordered and np.any(np.diff([each for each in known if each >= 0]) < 0):
            raise ValueError(
                "the chunks of an ordered dictionary disagree on its order; "
                "give them one dictionary"
            )
        indices = _values(part, column.schema.format.decode()).astype(np.int64)
        codes.append(np.array([*known, -1])[np.where(part.missing(), -1, indices)])
    return from_codes(np.concatenate(codes), list(places), is_ordered)


def convert(column: Column) -> Array:
    if column.is_table:
        return stacked([convert(each) for _, each in column.children()], len(column))
    if column.schema.dictionary:
        return _from_dictionary(column)
    if not column.slices:
        return from_numpy(np.empty(0))
    values = np.concatenate(
        [_values(each, column.schema.format.decode()) for each in column.slices]
    )
    return from_numpy(values, np.concatenate([each.missing() for each in column.slices]))
