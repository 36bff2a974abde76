"""The keywords' types. scripts/python_keywords.py writes them from the table."""

from collections.abc import Mapping
from typing import Any, Literal, TypedDict

from ._options import FilePath, Names


class DataOptions(TypedDict, total=False):
    drop_missing: bool
    decimal: Literal["point", "comma"] | None
    dates: Literal["dmy", "mdy", "ymd"] | None
    empty_rows: Literal["skip", "blank"] | None
    totals: Literal["skip", "keep"] | None
    encoding: str | None
    missing: Names | None
    exact_labels: bool


class ModelOptions(DataOptions, total=False):
    carry: Names | None
    include_paths: Names | None
    language: Literal["stan", "model"] | None
    engine: Literal["auto", "evaluator", "native"] | None


class SamplerOptions(TypedDict, total=False):
    out: FilePath | None
    force: bool
    chains: int | None
    threads: int | None
    draws: int | None
    warmup: int | None
    thin: int | None
    sampler: Literal["auto", "nuts", "hmc", "metropolis", "barker", "gibbs", "tempering"] | None
    steps: int | None
    proposal: Literal["unconstrained", "constrained", "multiplicative"] | None
    blocks: Literal["auto", "none"] | None
    step_size: float | None
    target_accept: float | None
    max_depth: int | None
    init: FilePath | Mapping[str, Any] | None
    keep: Names | None
    drop: Names | None
    save_warmup: bool
    save_lp: bool
    csv: Literal["auto", "always", "never"] | None
    checkpoint: float | None
    interval: float | None


class FitOptions(ModelOptions, SamplerOptions, total=False):
    pass


class SimulateOptions(ModelOptions, total=False):
    out: FilePath | None
    force: bool
    chains: int | None
    threads: int | None
    draws: int | None
    csv: Literal["auto", "always", "never"] | None
    rows: Literal["auto", "all"] | None
    interval: float | None


class CalibrateOptions(ModelOptions, total=False):
    threads: int | None
    sampler: Literal["auto", "nuts", "hmc", "metropolis", "barker", "gibbs", "tempering"] | None
    interval: float | None


class DraftOptions(DataOptions, total=False):
    family: str | None
    factor: Names | None


class ResumeOptions(TypedDict, total=False):
    draws: int | None
    threads: int | None
    checkpoint: float | None


class PredictOptions(DataOptions, total=False):
    expected: bool
    new_levels: bool
    outcomes: Names | None
    continue_: bool
    replace: Names | Mapping[str, Any] | None
    contrast: str | Mapping[str, Any] | None
    without: Names | None
    average: bool
    average_by: Names | None
    weights: str | None
    interval: float | None
    threads: int | None


class LooOptions(DataOptions, total=False):
    kfold: int | None
    future: int | None
    outcomes: Names | None
    refits: int | None
    threads: int | None


class ExportOptions(TypedDict, total=False):
    no_outcomes: bool
    rows: Literal["auto", "all"] | None


class ReportOptions(TypedDict, total=False):
    keep: Names | None
