from collections.abc import Callable, Mapping
from typing import TypeAlias, TypeVar

_Options: TypeAlias = Mapping[str, object]
_T = TypeVar("_T")
# Takes handles and the members of a request.
_Call: TypeAlias = Callable[[list[object], _Options], _T]
_Result: TypeAlias = tuple[str, str, bool]
_Dimension: TypeAlias = tuple[str, int, list[str] | None]
_Outcome: TypeAlias = tuple[str, int, list[int], list[str] | None, list[int] | None]

VERSION: str
DATA_REAL: int
DATA_INTEGER: int
DATA_BOOLEAN: int
DATA_DATE: int
DATA_LABEL: int
VALUE_REAL: int
VALUE_INTEGER: int
VALUE_BOOLEAN: int
USE_FIT: int
USE_MODE: int
USE_LIKELIHOOD: int
USE_SIMULATE: int
SHOW_JSON: int
SHOW_ALL_ROWS: int
SHOW_MIXING: int
SHOW_DRAWS: int
SHOW_BOTH: int
SHOW_UPDATES: int
READ_AS_DECLARED: int
READ_AS_LABELS: int
READ_AS_TABLE: int

def new_channel(
    hook: Callable[[str | tuple[str, int, int, int]], None],
    make_error: Callable[[str], Exception],
    /,
) -> object: ...
def list_options() -> list[tuple[str, str, str, str, str | None, str | None, str | None]]: ...
def random_seed() -> int: ...
def dimension(model: object, /) -> int: ...
def log_density_gradient(model: object, position: object, gradient: object, /) -> float: ...
def is_trusted(fit: object, /) -> bool: ...
def count_draws(fit: object, /) -> tuple[int, int]: ...
def list_outcomes(prediction: object, /) -> list[_Outcome]: ...
def open_arrays(channel: list[object], request: _Options, kept: list[object], /) -> object: ...

open_model: _Call[object]
open_fit: _Call[object]
resume: _Call[object]
run_fit: _Call[object]
simulate: _Call[object]
adopt: _Call[object]
predict: _Call[object]
open_groups: _Call[_Result]
resume_groups: _Call[_Result]
optimize: _Call[_Result]
draft: _Call[_Result]
save_text: _Call[None]
fit_groups: _Call[_Result]
calibrate: _Call[_Result]
report: _Call[_Result]
loo: _Call[_Result]
compare: _Call[_Result]
export_fit: _Call[_Result]
describe: _Call[str]
save: _Call[str]
save_copy: _Call[str]
summary: _Call[str]
summary_html: _Call[str]
verdict_record: _Call[str]
model_readings: _Call[None]
fit_readings: _Call[None]
copy_array: _Call[None]
predicted_draws: _Call[None]
predicted_inputs: _Call[list[tuple[str, list[str] | bytes, bool]]]
predicted_summary: _Call[None]
report_prediction: _Call[None]
save_prediction: _Call[None]
list_arrays: _Call[list[tuple[str, str, int, list[_Dimension], object]]]
