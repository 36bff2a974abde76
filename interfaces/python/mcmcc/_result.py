"""What a command prints, both as text and as the values of its JSON."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any, TypeVar

from . import _native
from ._channel import UntrustedWarning, warn
from ._spelling import respell, respell_members

if TYPE_CHECKING:
    import pandas

_Kind = TypeVar("_Kind", bound="Result")


class Result(Mapping[str, Any]):
    """Prints as the command does, and has the keys of the command's `--json`."""

    def __init__(self, show: Callable[[int], str]) -> None:
        self._show = show

    def __reduce__(self) -> tuple[type[Result], tuple[Callable[[int], str]]]:
        forms = {flags: self._show(flags) for flags in (0, _native.SHOW_JSON)}
        return type(self), (forms.__getitem__,)

    @cached_property
    def _values(self) -> dict[str, Any]:
        import json

        return dict(json.loads(self._show(_native.SHOW_JSON), object_hook=respell_members))

    @cached_property
    def _text(self) -> str:
        return respell(self._show(0))

    def __getitem__(self, key: str) -> Any:
        return self._values[key]

    def __iter__(self) -> Iterator[str]:
        return iter(self._values)

    def __len__(self) -> int:
        return len(self._values)

    def __repr__(self) -> str:
        return self._text


class Summary(Result):
    """The table and the verdict of a fit, or of a calibration."""

    def to_pandas(self) -> pandas.DataFrame:
        """One row for each scalar, under its label, and a column for each key of the JSON."""
        import pandas

        return pandas.DataFrame(self["variables"].values()).set_index("label").rename_axis(None)


class Groups(Result):
    """The summary and the verdict of each group's fit."""

    def to_pandas(self) -> pandas.DataFrame:
        """One row for each group and scalar. A group that failed has one, with its error."""
        import pandas

        return pandas.DataFrame(
            {"group": group["group"], **row, "trusted": group["trusted"], "error": group["error"]}
            for group in self["groups"]
            for row in list(group.get("variables", {}).values()) or [{"label": None}]
        ).set_index(["group", "label"])


class CrossValidation(Result):
    """Each fit's predictive accuracy, with the best first."""

    def to_pandas(self, *, rows: bool = False) -> pandas.DataFrame:
        """One row for each fit or, with `rows`, for each fit and each row or group that it scored.
        A row is numbered by its place in the data, from zero."""
        import pandas

        if not rows:
            totals = (
                {key: value for key, value in fit.items() if not isinstance(value, list)}
                for fit in self["fits"]
            )
            frame = pandas.DataFrame(totals).set_index("name").rename_axis(None)
            return frame.astype({"p_loo": float, "mcse": float})
        columns = {"elpd": "row_elpd", "pareto_k": "pareto_k", "mcse": "row_mcse"}
        frames = [
            pandas.DataFrame(
                {column: fit[key] for column, key in columns.items()},
                self.get("groups", fit["row_places"]),
                dtype=float,
            )
            for fit in self["fits"]
        ]
        names = ["fit", "group" if "groups" in self else "row"]
        return pandas.concat(frames, keys=[fit["name"] for fit in self["fits"]], names=names)


def both_forms(all_rows: bool) -> int:
    """The flags of a call whose result goes to `judged`."""
    return _native.SHOW_BOTH | _native.SHOW_ALL_ROWS * all_rows


def judged(kind: type[_Kind], text: str, json: str, is_trusted: bool) -> _Kind:
    """From what a call with the flag SHOW_BOTH gives."""
    if not is_trusted:
        warn(respell(text), UntrustedWarning)
    return kind(lambda flags: json if flags else text)
