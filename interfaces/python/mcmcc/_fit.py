"""A fit, and the functions of several."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from functools import cached_property
from itertools import product
from typing import TYPE_CHECKING, Any, Literal, Protocol, TypeAlias, TypeVar, Unpack

from . import _native, _options
from ._channel import Channel, UntrustedWarning, warn
from ._keywords import ExportOptions, LooOptions, PredictOptions, ReportOptions, ResumeOptions
from ._options import Data, FilePath, Names
from ._prediction import Prediction, as_type, spelt_out
from ._result import CrossValidation, Groups, Result, Summary, both_forms, judged
from ._snapshot import Contents, Restored, Snapshot
from ._spelling import respell

if TYPE_CHECKING:
    import pandas
    from numpy.typing import NDArray

_T = TypeVar("_T")
_Dimensions: TypeAlias = list[tuple[str, int, list[str] | None]]
_Array: TypeAlias = tuple[int, _Dimensions, object]


class Fit:
    """Draws and their verdict. `fit["name"]` is an array of the shape (chain, draw, ...)."""

    def __init__(
        self,
        channel: Channel,
        handle: object,
        paths: Sequence[FilePath] = (),
        interval: float | None = None,
    ) -> None:
        self._take(channel, handle, paths, interval)
        if not self.trusted:
            summary = self.summary()
            lines = (f"{each['message']} {each['advice']}" for each in summary["problems"])
            warn("\n".join([summary["verdict"], *lines]), UntrustedWarning)

    def _take(
        self, channel: Channel, handle: object, paths: Sequence[FilePath], interval: float | None
    ) -> None:
        self._channel, self._handle, self._interval = channel, handle, interval
        self._files = Snapshot(paths) if paths else None
        self._summaries: dict[tuple[str | None, int], str] = {}
        self.trusted: bool = _native.is_trusted(handle)

    def __getstate__(self) -> tuple[Contents, float | None]:
        """A pickle holds the fit's folder, so it opens in every later release."""
        if self._files:
            return self._files.read(), self._interval
        from tempfile import TemporaryDirectory

        with TemporaryDirectory() as folder:
            path = os.path.join(folder, "pickled.fit")
            return Snapshot([_call(_native.save_copy, [self], path=path)]).read(), None

    def __setstate__(self, state: tuple[Contents, float | None]) -> None:
        self._restored = Restored(state[0])
        paths, interval = self._restored.paths, state[1]
        self._take(*_read_folder(_native.open_fit, paths=paths, interval=interval), paths, interval)

    def _arrays(self, with_outcomes: bool) -> dict[str, dict[str, _Array]]:
        groups: dict[str, dict[str, _Array]] = {}
        with self._channel:
            listed = _native.list_arrays([self._handle], {"with_outcomes": with_outcomes})
        for group, name, kind, dimensions, handle in listed:
            groups.setdefault(group, {})[name] = (kind, dimensions, handle)
        return groups

    def _read(self, array: _Array, seed: int = 0) -> NDArray[Any]:
        import numpy as np

        kind, dimensions, handle = array
        values = np.empty([size for _, size, _ in dimensions])
        with self._channel:
            _native.copy_array([self._handle], {"array": handle, "values": values, "seed": seed})
        return as_type(values, kind)

    @cached_property
    def _variables(self) -> dict[str, _Array]:
        groups = self._arrays(with_outcomes=False)
        groups.pop("sample_stats", None)
        return {name: array for group in groups.values() for name, array in group.items()}

    def __getitem__(self, name: str) -> NDArray[Any]:
        values = self._read(self._variables[name])
        if not self._is_complex(name):
            return values
        numbers = values[:, :, 0].astype(complex)
        numbers.imag = values[:, :, 1]
        return numbers

    def _is_complex(self, name: str) -> bool:
        return any(each == "complex_part" for each, _, _ in self._variables[name][1][2:3])

    def __iter__(self) -> Iterator[str]:
        return iter(self._variables)

    def keys(self) -> list[str]:
        """The names of the variables."""
        return list(self._variables)

    def labels(self, name: str) -> list[list[str] | None]:
        """For each of the variable's own dimensions, its labels, or None if it is only numbered."""
        own = self._variables[name][1][2 + self._is_complex(name) :]
        return [labels for _, _, labels in own]

    def summary(
        self, variables: Names | None = None, *, all_rows: bool = False, mixing: bool = False
    ) -> Summary:
        """The table of these variables, or of all, and the verdict of the whole fit."""
        extras = _native.SHOW_ALL_ROWS * all_rows | _native.SHOW_MIXING * mixing
        keep = variables if variables is None or isinstance(variables, str) else ",".join(variables)
        if keep is not None:
            self._summary_text(keep, extras)
        return Summary(lambda flags: self._summary_text(keep, flags | extras))

    def _summary_text(self, keep: str | None, flags: int) -> str:
        """Each form is asked for once, since the library keeps them until the fit is freed."""
        if (keep, flags) not in self._summaries:
            text = _call(_native.summary, [self], flags=flags, report={"keep": keep})
            self._summaries[keep, flags] = text
        return self._summaries[keep, flags]

    def to_pandas(self, variables: Names | None = None) -> pandas.DataFrame:
        """A row for each draw, indexed by chain and draw from 0, and a column for each scalar of
        these variables, or of all, under its label."""
        import numpy as np
        import pandas

        names = [variables] if isinstance(variables, str) else variables
        frames = []
        for name in self if names is None else names:
            values = self[name]
            places = [
                labels or [str(i + 1) for i in range(size)]
                for labels, size in zip(self.labels(name), values.shape[2:], strict=True)
            ]
            labels = [f"{name}[{', '.join(each)}]" if each else name for each in product(*places)]
            index = pandas.MultiIndex.from_product(
                list(map(range, values.shape[:2])), names=["chain", "draw"]
            )
            rows = np.reshape(values, (len(index), len(labels)))
            frames.append(pandas.DataFrame(rows, index, labels))
        return pandas.concat(frames, axis=1)

    def __repr__(self) -> str:
        return repr(self.summary())

    def _repr_html_(self) -> str:
        return respell(_call(_native.summary_html, [self]))

    def predict(
        self, data: Data = None, *, seed: int | None = None, **options: Unpack[PredictOptions]
    ) -> Prediction:
        """Predictions for new rows or, with no data, for the fitted ones."""
        parts = _options.sort(spelt_out(options), "predict", "data", "predict")
        parts["predict"]["seed"] = _options.seed_or_random(seed)
        with self._channel:
            rows = _options.for_data(data, self._handle)
        return Prediction(self, {**parts, **rows}, data)

    def loo(
        self,
        *,
        data: Data = None,
        by: str | None = None,
        seed: int | None = None,
        all_rows: bool = False,
        **options: Unpack[LooOptions],
    ) -> CrossValidation:
        """Cross-validation, of each row unless the options say otherwise."""
        return loo([self], data=data, by=by, seed=seed, all_rows=all_rows, **options)

    def to_arviz(self, *, outcomes: bool = True, seed: int | None = None) -> Any:
        """ArviZ's InferenceData or, from ArviZ 1, its DataTree. With outcomes, it also has the
        data, the log prior, the pointwise log likelihood and predictive draws."""
        import arviz
        import xarray

        seed = _options.seed_or_random(seed)
        datasets = {}
        for group, arrays in self._arrays(outcomes).items():
            variables = {}
            coords: dict[str, Sequence[object]] = {}
            for name, array in arrays.items():
                variables[name] = ([each[0] for each in array[1]], self._read(array, seed))
                coords |= {each: labels or range(size) for each, size, labels in array[1]}
            source = {"inference_library": "mcmcc", "inference_library_version": _native.VERSION}
            if group in ("posterior", "prior"):
                source["mcmcc_verdict"] = _call(_native.verdict_record, [self])
            datasets[group] = xarray.Dataset(variables, coords, source)
        if arviz.__version__.startswith("0."):
            return arviz.InferenceData(**datasets)
        return xarray.DataTree.from_dict(datasets)

    def save(self, out: FilePath, *, force: bool = False) -> str:
        """Writes a fit folder, with the model and the data, and returns its path."""
        self._summaries.clear()
        return _call(_native.save, [self], path=out, force=force)

    def report(
        self, out: FilePath, *, force: bool = False, **options: Unpack[ReportOptions]
    ) -> None:
        """Writes one HTML page of plots."""
        parts = _options.sort(options, "report", "report")
        _call(_native.report, [self], path=out, force=force, **parts)

    def export(
        self,
        out: FilePath | None = None,
        *,
        to: Literal["netcdf", "pymc", "csv"],
        seed: int | None = None,
        force: bool = False,
        **options: Unpack[ExportOptions],
    ) -> None:
        """Writes an InferenceData file, a PyMC script, or Stan CSV files in the fit's folder."""
        parts = _options.sort(options, "export", "export")
        parts["export"] |= {"to": to, "seed": _options.seed_or_random(seed)}
        _call(_native.export_fit, [self], path=out, force=force, **parts)


class _InferenceData(Protocol):
    def to_netcdf(self, path: str, /) -> object: ...


Draws: TypeAlias = Fit | FilePath | _InferenceData


def _call(
    function: Callable[[list[object], dict[str, object]], _T],
    fits: Sequence[Fit],
    **options: object,
) -> _T:
    with ExitStack() as stack:
        # A fixed order keeps two threads from waiting for each other.
        for channel in sorted({fit._channel for fit in fits}, key=id):
            stack.enter_context(channel)
        return function([fit._handle for fit in fits], options)


def _read_folder(
    function: Callable[[list[object], dict[str, object]], _T], **options: object
) -> tuple[Channel, _T]:
    channel = Channel()
    with channel:
        return channel, function([channel.handle], options)


def open_fit(*paths: FilePath, interval: float | None = None) -> Fit:
    """Opens a fit folder, Stan CSV files, or an InferenceData file."""
    return Fit(
        *_read_folder(_native.open_fit, paths=list(paths), interval=interval), paths, interval
    )


def resume(path: FilePath, **options: Unpack[ResumeOptions]) -> Fit:
    """Continues a fit that was run with `out`, or extends it to `draws` in each chain."""
    parts = _options.sort(options, "resume", "resume")
    return Fit(*_read_folder(_native.resume, path=os.fspath(path), **parts), [path])


def open_groups(path: FilePath, *, all_rows: bool = False) -> Groups:
    """Opens the folder that `fit_groups` wrote."""
    options = {"path": os.fspath(path), "flags": both_forms(all_rows)}
    return judged(Groups, *_read_folder(_native.open_groups, **options)[1])


def resume_groups(
    path: FilePath, *, all_rows: bool = False, **options: Unpack[ResumeOptions]
) -> Groups:
    """Fits the groups that an interrupted `fit_groups` left."""
    parts = _options.sort(options, "resume", "resume")
    settings = {"path": os.fspath(path), "flags": both_forms(all_rows), **parts}
    return judged(Groups, *_read_folder(_native.resume_groups, **settings)[1])


def _as_fit(draws: Draws, kept: list[object], *other_groups: str) -> Fit:
    """A fit of InferenceData points into objects that are added to `kept`."""
    if isinstance(draws, Fit):
        return draws
    if isinstance(draws, str | os.PathLike):
        return open_fit(draws)
    if not hasattr(draws, "to_netcdf"):
        raise TypeError(f"expected a fit, a path or InferenceData, and not {type(draws).__name__}")
    from ._inference_data import list_arrays

    arrays = list(list_arrays(draws, ("posterior", "sample_stats", "prior", *other_groups)))
    channel = Channel()
    with channel:
        handle = _native.open_arrays(
            [channel.handle], {"arrays": arrays, "count": len(arrays)}, kept
        )
    return Fit(channel, handle)


def loo(
    fits: Draws | Sequence[Draws] | Mapping[str, Draws],
    *,
    data: Data = None,
    by: str | None = None,
    seed: int | None = None,
    all_rows: bool = False,
    **options: Unpack[LooOptions],
) -> CrossValidation:
    """Ranks fits by cross-validation, or on new data. The keys of a dict name them."""
    parts = _options.sort(options, "loo", "data", "loo")
    parts["loo"] |= {"by": by, "seed": seed}
    if data is None and parts["data"]:
        raise TypeError(f"{next(iter(parts['data']))!r} is for reading the new rows of data=")
    names = None
    # InferenceData is a mapping too, and a path is a sequence.
    if isinstance(fits, Fit | str | os.PathLike) or hasattr(fits, "to_netcdf"):
        given: list[Any] = [fits]
    elif isinstance(fits, Mapping):
        names, given = [str(name).encode() for name in fits], list(fits.values())
    else:
        given = list(fits)
    if not given:
        raise ValueError("loo needs at least one fit")
    kept: list[object] = []
    listed = [_as_fit(each, kept, "log_likelihood", "observed_data") for each in given]
    with listed[0]._channel:
        rows = _options.for_data(data, listed[0]._handle)
    settings = {"names": names, "flags": both_forms(all_rows), "has_data": data is not None}
    return judged(CrossValidation, *_call(_native.loo, listed, **settings, **parts, **rows))


def compare(first: Draws, second: Draws, *, all_rows: bool = False) -> Result:
    """Whether two posteriors agree within Monte Carlo error."""
    kept: list[object] = []
    pair = [_as_fit(each, kept) for each in (first, second)]
    return judged(Result, *_call(_native.compare, pair, flags=both_forms(all_rows)))
