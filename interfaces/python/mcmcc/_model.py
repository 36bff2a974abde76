"""A compiled model, and the functions that compile one and run it."""

from __future__ import annotations

from collections.abc import Mapping
from functools import cached_property
from types import ModuleType
from typing import TYPE_CHECKING, Any, Unpack

from . import _native, _options
from ._channel import Channel
from ._fit import Fit
from ._keywords import CalibrateOptions, FitOptions, ModelOptions, SamplerOptions, SimulateOptions
from ._options import Data, FilePath, Parts
from ._result import Groups, Result, Summary, both_forms, judged

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import ArrayLike, NDArray


def _open(
    model: FilePath, data: Data, use: int, seed: int | None, parts: Parts
) -> tuple[Channel, object]:
    is_text = isinstance(model, str) and ("{" in model or "\n" in model)
    source = {"model.text": str(model).encode()} if is_text else {"path": model}
    own = parts["model"] | {"seed": _options.seed_or_random(seed)}
    settings: dict[str, object] = {"model": own, "data": parts["data"], "model.use": use} | source
    settings["fit"] = {"threads": parts.get("fit", {}).get("threads")}
    channel = Channel()
    with channel:
        rows = _options.for_data(data, channel.handle, settings)
        return channel, _native.open_model([channel.handle], settings | rows)


def _run(
    channel: Channel, model: object, seed: int | None, options: Mapping[str, Any], from_prior: bool
) -> Fit:
    with _options.for_run(options, seed) as ready, channel:
        handle = (_native.simulate if from_prior else _native.run_fit)([model], ready)
    return Fit(channel, handle)


class Model:
    """A model compiled with its data. The model is a path, or text: a string with a brace or a
    line break. The seed is for random draws in transformed data."""

    def __init__(
        self,
        model: FilePath,
        data: Data = None,
        *,
        seed: int | None = None,
        **options: Unpack[ModelOptions],
    ) -> None:
        parts = _options.sort(options, "fit", "data", "model")
        self._channel, self._handle = _open(model, data, _native.USE_FIT, seed, parts)
        self.dimension: int = _native.dimension(self._handle)
        """The number of unconstrained values in a position."""

    def check(self, *, updates: bool = False) -> Result:
        """The variables, with their sizes and supports, and what the compiler found."""

        def show(flags: int) -> str:
            with self._channel:
                return _native.describe(
                    [self._handle], {"flags": flags | _native.SHOW_UPDATES * updates}
                )

        return Result(show)

    def __repr__(self) -> str:
        return repr(self.check())

    def fit(self, *, seed: int | None = None, **options: Unpack[SamplerOptions]) -> Fit:
        """Samples the posterior."""
        parts = _options.sort(options, "fit", "fit")
        return _run(self._channel, self._handle, seed, parts["fit"], from_prior=False)

    @cached_property
    def _numpy(self) -> ModuleType:
        import numpy

        return numpy

    def log_density_gradient(self, position: ArrayLike) -> tuple[float, NDArray[np.float64]]:
        """The log density at unconstrained values, Jacobian included, and its gradient. A point
        that the model rejects gives minus infinity and zeros."""
        numpy = self._numpy
        values = numpy.ascontiguousarray(position, float)
        if values.shape != (self.dimension,):
            raise ValueError(f"the position has shape {values.shape}, not ({self.dimension},)")
        gradient = numpy.empty(self.dimension)
        with self._channel.lock:
            return _native.log_density_gradient(self._handle, values, gradient), gradient

    def adopt(
        self, positions: ArrayLike, *, seed: int | None = None, interval: float | None = None
    ) -> Fit:
        """Makes a fit of another sampler's positions, of the shape (chain, draw, dimension). The
        seed is for generated quantities."""
        values = self._numpy.ascontiguousarray(positions, float)
        if values.shape[2:] != (self.dimension,):
            raise ValueError(
                f"the positions have shape {values.shape}, not (chain, draw, {self.dimension})"
            )
        options = {"chains": values.shape[0], "draws": values.shape[1], "interval": interval}
        with _options.for_run(options, seed) as ready, self._channel:
            handle = _native.adopt([self._handle], ready | {"values": values})
        return Fit(self._channel, handle)


def fit(
    model: FilePath, data: Data = None, *, seed: int | None = None, **options: Unpack[FitOptions]
) -> Fit:
    """Compiles a model with its data, and samples the posterior. Only `out` writes a fit folder."""
    parts = _options.sort(options, "fit", "data", "model", "fit")
    seed = _options.seed_or_random(seed)
    opened = _open(model, data, _native.USE_FIT, seed, parts)
    return _run(*opened, seed, parts["fit"], from_prior=False)


def fit_groups(
    model: FilePath,
    data: Data,
    *,
    by: str,
    seed: int | None = None,
    all_rows: bool = False,
    **options: Unpack[FitOptions],
) -> Groups:
    """Fits the model to each group of rows by itself. No draws are kept."""
    parts = _options.sort(options, "fit", "data", "model", "fit")
    seed = _options.seed_or_random(seed)
    parts["model"]["by"] = by.encode()
    channel, handle = _open(model, data, _native.USE_FIT, seed, parts)
    with _options.for_run(parts["fit"], seed) as ready, channel:
        fitted = _native.fit_groups([handle], ready | {"flags": both_forms(all_rows)})
    return judged(Groups, *fitted)


def simulate(
    model: FilePath,
    data: Data = None,
    *,
    seed: int | None = None,
    **options: Unpack[SimulateOptions],
) -> Fit:
    """Draws from the prior and the prior predictive distribution."""
    parts = _options.sort(options, "simulate", "data", "model", "fit")
    seed = _options.seed_or_random(seed)
    opened = _open(model, data, _native.USE_SIMULATE, seed, parts)
    return _run(*opened, seed, parts["fit"], from_prior=True)


def calibrate(
    model: FilePath,
    data: Data = None,
    *,
    fits: int | None = None,
    report: FilePath | None = None,
    force: bool = False,
    seed: int | None = None,
    all_rows: bool = False,
    **options: Unpack[CalibrateOptions],
) -> Summary:
    """Fits data that are drawn from the prior, and compares each posterior with the true values.
    `report` names an HTML page of plots to write."""
    parts = _options.sort(
        {**options, "fits": fits}, "calibrate", "data", "model", "fit", "calibrate"
    )
    seed = _options.seed_or_random(seed)
    channel, handle = _open(model, data, _native.USE_SIMULATE, seed, parts)
    own = {"calibrate": parts["calibrate"], "path": report, "force": force}
    with _options.for_run(parts["fit"], seed) as ready, channel:
        found = _native.calibrate([handle], ready | own | {"flags": both_forms(all_rows)})
    return judged(Summary, *found)


def optimize(
    model: FilePath,
    data: Data = None,
    *,
    likelihood: bool = False,
    marginal: bool = False,
    init: FilePath | Mapping[str, Any] | None = None,
    seed: int = 0,
    all_rows: bool = False,
    **options: Unpack[ModelOptions],
) -> Result:
    """The posterior mode or, with `likelihood`, the maximum-likelihood estimate. With
    `marginal`, the mode of the hyperparameters, with the latent values integrated out."""
    use = _native.USE_LIKELIHOOD if likelihood else _native.USE_MODE
    parts = _options.sort({**options, "marginal": marginal}, "optimize", "data", "model")
    channel, handle = _open(model, data, use, seed, parts)
    with _options.for_run({"init": init}, seed) as ready, channel:
        found = _native.optimize([handle], ready | {"flags": both_forms(all_rows)})
    return judged(Result, *found)
