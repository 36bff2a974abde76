"""Writes Python's _keywords.py, which tells type checkers of the table of options. The package
itself reads the table, so a new option works before this is run:

    PYTHONPATH=build/python python scripts/python_keywords.py
"""

from pathlib import Path

from mcmcc import _options

PATH = Path(__file__).parent.parent / "interfaces/python/mcmcc/_keywords.py"
HEAD = '''"""The keywords' types. scripts/python_keywords.py writes them from the table."""

from collections.abc import Mapping
from typing import Any, Literal, TypedDict

from ._options import FilePath, Names
'''
# Each class has a base, and the command and the part of the table that give its own keywords.
CLASSES = {
    "DataOptions": ("TypedDict", "fit", "data"),
    "ModelOptions": ("DataOptions", "fit", "model"),
    "SamplerOptions": ("TypedDict", "fit", "fit"),
    "FitOptions": ("ModelOptions, SamplerOptions", "fit", None),
    "SimulateOptions": ("ModelOptions", "simulate", "fit"),
    "CalibrateOptions": ("ModelOptions", "calibrate", "fit"),
    "DraftOptions": ("DataOptions", "draft", "draft"),
    "ResumeOptions": ("TypedDict", "resume", "resume"),
    "PredictOptions": ("DataOptions", "predict", "predict"),
    "LooOptions": ("DataOptions", "loo", "loo"),
    "ExportOptions": ("TypedDict", "export", "export"),
    "ReportOptions": ("TypedDict", "report", "report"),
}
TEXTS = {"A,B": "Names", "DIR": "FilePath", "FILE": "FilePath"}


def annotation(row: _options.Row) -> str:
    if row.kind == "bool":
        return "bool"
    if row.choices:
        return "Literal[" + ", ".join(f'"{choice}"' for choice in row.choices) + "] | None"
    if row.keyword in ("replace", "contrast"):
        return f"{'Names' if row.keyword == 'replace' else 'str'} | Mapping[str, Any] | None"
    if row.keyword == "init":
        return "FilePath | Mapping[str, Any] | None"
    kind = "Names" if row.kind == "list[str]" else row.kind
    return f"{TEXTS.get(row.placeholder or '', kind)} | None"


def module() -> str:
    text = HEAD
    for name, (bases, command, part) in CLASSES.items():
        rows = _options.rows_of(command, part) if part else []
        lines = [f"    {row.keyword}: {annotation(row)}\n" for row in rows] or ["    pass\n"]
        text += f"\n\nclass {name}({bases}, total=False):\n" + "".join(lines)
    return text


if __name__ == "__main__":
    PATH.write_text(module(), "utf-8")
