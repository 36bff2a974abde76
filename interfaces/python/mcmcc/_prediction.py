"""Posterior predictive draws, which are computed when they are asked for."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any

from . import _native
from ._channel import Channel
from ._options import FilePath

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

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


class Outcome:
    """One outcome's predictions. The rows are the first dimension after any chain and draw."""

    levels: list[str] | None
    """For a factor, the labels of the codes 1, 2 and so on. Its mean and interval are those of
    each level's probability, in a last dimension."""
    rows: list[int] | None
    """If rows were dropped, the place of each one that is left in its table, from zero."""

    def __init__(
        self, channel: Channel, handle: object, place: int, draws: tuple[int, int]
    ) -> None:
        self._channel, self._handle, self._place, self._draws = channel, handle, place, draws
        _, self._type, self._shape, self.levels, self.rows = _native.list_outcomes(handle)[place]

    def _fill(self, shape: list[int], *names: str) -> dict[str, NDArray[np.float64]]:
        import numpy as np

        arrays = {name: np.empty(shape) for name in names}
        with self._channel:
            _native.deliver_prediction(self._handle, {"outcome": self._place, **arrays})
        return arrays

    @cached_property
    def _summary(self) -> dict[str, NDArray[np.float64]]:
        has_codes = self._type != _native.VALUE_REAL
        levels = [len(self.levels)] if self.levels and has_codes else []
        return self._fill([*self._shape, *levels], "mean", "lower", "upper")

    @cached_property
    def draws(self) -> NDArray[Any]:
        """Of the shape (chain, draw, row, ...)."""
        return as_type(self._fill([*self._draws, *self._shape], "values")["values"], self._type)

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

    def __init__(self, channel: Channel, handle: object, draws: tuple[int, int]) -> None:
        self._channel, self._handle = channel, handle
        self._outcomes = {
            name: Outcome(channel, handle, place, draws)
            for place, (name, *_) in enumerate(_native.list_outcomes(handle))
        }

    def __getitem__(self, name: str) -> Outcome:
        return self._outcomes[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._outcomes)

    def __len__(self) -> int:
        return len(self._outcomes)

    def __repr__(self) -> str:
        return f"<mcmcc.Prediction {self._outcomes}>"

    def save(self, out: FilePath, *, draws: bool = False, force: bool = False) -> None:
        """Writes the CSV file of `mcmcc predict`."""
        options = {"path": out, "force": force, "flags": _native.SHOW_DRAWS * draws}
        with self._channel:
            _native.deliver_prediction(self._handle, options)
