"""Posterior predictive draws, which are computed when they are asked for."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any, TypeAlias, TypeVar

from . import _native
from ._options import Data, FilePath
from ._snapshot import Contents, Restored, Snapshot

if TYPE_CHECKING:
    import numpy as np
    import pandas
    from numpy.typing import NDArray

    from ._fit import Fit

_Result = TypeVar("_Result")
_Delivery: TypeAlias = Callable[[list[object], Mapping[str, object]], _Result]
_CONVERTED_AT_ONCE = 1 << 16


def as_type(values: NDArray[np.float64], kind: int) -> NDArray[Any]:
    """Whole numbers stay real if any is NaN. Integers take over the memory of the values."""
    import numpy as np

    if kind == _native.VALUE_REAL or not np.isfinite(values.sum()):
        return values
    if kind == _native.VALUE_BOOLEAN:
        return values.astype(np.bool_)
    flat = values.reshape(-1)
    for block in np.array_split(flat, 1 + flat.size // _CONVERTED_AT_ONCE):
        block.view(np.int64)[:] = block.astype(np.int64)
    return flat.view(np.int64).reshape(values.shape)


def _as_text(value: object) -> str:
    if getattr(value, "ndim", 0):
        raise TypeError("a change takes one value or an expression; put an array in the data")
    is_flag = isinstance(value, bool) or str(getattr(value, "dtype", "")) == "bool"
    return str(int(bool(value))) if is_flag else str(value)


def _quoted(label: str) -> str:
    return '"' + label.replace('"', '""') + '"'


def spelt_out(options: Mapping[str, Any]) -> dict[str, Any]:
    """Writes a mapping for `replace` or `contrast` as the command takes it."""
    spelt = dict(options)
    if "continue" in spelt:
        spelt["continue_"] = spelt.pop("continue")
    if isinstance(spelt.get("replace"), Mapping):
        spelt["replace"] = [f"{name} = {_as_text(to)}" for name, to in spelt["replace"].items()]
    if isinstance(spelt.get("contrast"), Mapping):
        if len(spelt["contrast"]) != 1:
            raise ValueError("contrast takes one column, as in {'treat': (0, 1)}")
        ((name, values),) = spelt["contrast"].items()
        if isinstance(values, str):
            raise TypeError("contrast takes a pair of values, as in {'treat': (0, 1)}")
        texts = [_quoted(value) if isinstance(value, str) else _as_text(value) for value in values]
        spelt["contrast"] = f"{name}={','.join(texts)}"
    return spelt


class _Source:
    """The library's prediction. It is pickled as the fit, the new rows and the seed, which give the
    same draws again and take far less room."""

    def __init__(self, fit: Fit, settings: dict[str, Any], has_data: bool) -> None:
        from copy import deepcopy

        with fit._channel:
            self.handle = _native.predict([fit._handle], settings | {"has_data": has_data})
        self.fit, self._has_data = fit, has_data
        self._files = Snapshot(settings["data.paths"])
        # The arrays may be views of the user's, who is free to change those.
        self._settings: dict[str, Any] = deepcopy(settings | {"data.paths": []})

    def __getstate__(self) -> tuple[Fit, dict[str, Any], bool, Contents]:
        return self.fit, self._settings, self._has_data, self._files.read()

    def __setstate__(self, state: tuple[Fit, dict[str, Any], bool, Contents]) -> None:
        fit, settings, has_data, files = state
        self._restored = Restored(files)
        _Source.__init__(self, fit, settings | {"data.paths": self._restored.paths}, has_data)

    def deliver(self, function: _Delivery[_Result], options: Mapping[str, object]) -> _Result:
        with self.fit._channel:
            return function([self.handle], options)


class Outcome:
    """One outcome's predictions. The rows are the first dimension after any chain and draw."""

    levels: list[str] | None
    """For a factor, the labels of the codes 1, 2 and so on. Its mean and interval are those of
    each level's probability, in a last dimension."""
    rows: list[int] | None
    """If rows were dropped, the place of each one that is left in its table, from zero."""

    def __init__(self, source: _Source, place: int) -> None:
        self._source, self._place = source, place
        listed = _native.list_outcomes(source.handle)
        _, self._type, self._shape, self.levels, self.rows = listed[place]

    def __reduce__(self) -> tuple[type[Outcome], tuple[_Source, int]]:
        return Outcome, (self._source, self._place)

    def _fill(self, shape: list[int], *names: str) -> dict[str, NDArray[np.float64]]:
        import numpy as np

        arrays = {name: np.empty(shape) for name in names}
        function = _native.predicted_draws if "values" in arrays else _native.predicted_summary
        self._source.deliver(function, {"outcome": self._place, **arrays})
        return arrays

    @cached_property
    def _summary(self) -> dict[str, NDArray[np.float64]]:
        has_codes = self._type != _native.VALUE_REAL
        levels = [len(self.levels)] if self.levels and has_codes else []
        return self._fill([*self._shape, *levels], "mean", "lower", "upper")

    @cached_property
    def draws(self) -> NDArray[Any]:
        """Of the shape (chain, draw, row, ...)."""
        draws = _native.count_draws(self._source.fit._handle)
        return as_type(self._fill([*draws, *self._shape], "values")["values"], self._type)

    @property
    def mean(self) -> NDArray[np.float64]:
        return self._summary["mean"]

    @property
    def lower(self) -> NDArray[np.float64]:
        """The start of the equal-tailed interval."""
        return self._summary["lower"]

    @property
    def upper(self) -> NDArray[np.float64]:
        """The end of the equal-tailed interval."""
        return self._summary["upper"]

    def __repr__(self) -> str:
        return f"<mcmcc.Outcome of shape {tuple(self._shape)}: mean, lower, upper, draws>"


class Prediction(Mapping[str, Outcome]):
    """The outcomes by name. `Fit.predict` makes one."""

    def __init__(self, fit: Fit, settings: dict[str, Any], data: Data) -> None:
        import sys

        self._source = _Source(fit, settings, data is not None)
        asked, loaded = settings["predict"], sys.modules.get("pandas")
        is_averaged = asked.get("average") or asked.get("average_by")
        keeps_frame = loaded and isinstance(data, loaded.DataFrame) and not is_averaged
        self._frame: pandas.DataFrame | None = data.copy() if keeps_frame else None
        self._outcomes = {
            name: Outcome(self._source, place)
            for place, (name, *_) in enumerate(_native.list_outcomes(self._source.handle))
        }

    def __getitem__(self, name: str) -> Outcome:
        return self._outcomes[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._outcomes)

    def __len__(self) -> int:
        return len(self._outcomes)

    def __repr__(self) -> str:
        return f"<mcmcc.Prediction {self._outcomes}>"

    def _inputs(self) -> pandas.DataFrame:
        import numpy as np
        import pandas

        first = next(iter(self.values()))
        count = first._shape[0] if first._shape else 1
        frame = pandas.DataFrame(index=range(count) if first.rows is None else first.rows)
        if self._frame is not None:
            frame = (self._frame if first.rows is None else self._frame.iloc[first.rows]).copy()
        for name, cells, is_replaced in self._source.deliver(_native.predicted_inputs, {}):
            if self._frame is not None and not is_replaced:
                continue
            column = cells if isinstance(cells, list) else np.frombuffer(cells).copy()
            if (
                not isinstance(column, list)
                and (abs(column) < 2**53).all()
                and not (column % 1).any()
            ):
                column = column.astype(np.int64)
            if self._frame is None:
                frame.insert(frame.shape[1], name, column, allow_duplicates=True)
            elif name in frame and frame[name].dtype.kind == "M":
                frame[name] = pandas.to_datetime(column)
            else:
                frame[name] = column
        return frame

    def to_pandas(self) -> pandas.DataFrame:
        """The columns of the CSV file, unrounded: the inputs or the groups, and then each outcome's
        mean and interval. Rows that came as a pandas frame keep its index and its types."""
        import numpy as np
        import pandas

        frame = self._inputs()
        results = {}
        for name, outcome in self.items():
            for place in np.ndindex(outcome.mean.shape[:0:-1]):
                labels = [str(index + 1) for index in place[::-1]]
                if outcome.levels:
                    labels[-1] = outcome.levels[place[0]]
                stem = first = f"{name}[{', '.join(labels)}]" if labels else name
                number = 1
                while any(f"{stem}_{part}" in frame for part in outcome._summary):
                    number += 1
                    stem = f"{first}_{number}"
                for part, values in outcome._summary.items():
                    results[f"{stem}_{part}"] = np.atleast_1d(values)[:, *place[::-1]]
        return pandas.concat([frame, pandas.DataFrame(results, frame.index)], axis=1)

    def save(self, out: FilePath, *, draws: bool = False, force: bool = False) -> None:
        """Writes the CSV file of `mcmcc predict`."""
        options = {"path": out, "force": force, "flags": _native.SHOW_DRAWS * draws}
        self._source.deliver(_native.save_prediction, options)

    def report(self, out: FilePath, *, force: bool = False) -> None:
        """Writes an HTML page that draws the means and their intervals."""
        self._source.deliver(_native.report_prediction, {"path": out, "force": force})
