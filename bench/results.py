"""The figures of a run, and their JSON form."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path


@dataclass(frozen=True)
class AtMost:
    """A bound on the rate of a tool that was stopped at the time limit."""

    at_most: float


# A string is the reason that there is no figure.
Figure = float | AtMost | str
Row = dict[str, Figure]  # By tool.


@dataclass
class Results:
    runs: list[str] = field(default_factory=list)  # Each one's command and machine.
    missing: dict[str, str] = field(default_factory=dict)
    figures: dict[str, dict[str, Row]] = field(default_factory=dict)  # By measure and problem.

    def record(self, measure: str, problem: str, tool: str, figure: Figure) -> None:
        self.figures.setdefault(measure, {}).setdefault(problem, {})[tool] = figure

    @classmethod
    def load(cls, paths: list[Path]) -> "Results":
        """A figure replaces an earlier file's for the same measure, problem and tool."""
        results = cls()
        for path in paths:
            saved = json.loads(path.read_text())
            results.runs += saved["runs"]
            results.missing |= saved["missing"]
            for measure, rows in saved["figures"].items():
                for problem, row in rows.items():
                    for tool, value in row.items():
                        figure = AtMost(**value) if isinstance(value, dict) else value
                        results.record(measure, problem, tool, figure)
        return results

    def save(self, path: Path) -> None:
        # The rename keeps the earlier figures if the run is stopped while it writes.
        partial = path.with_name(f"partial-{path.name}")
        partial.write_text(json.dumps(asdict(self), indent=1))
        partial.rename(path)
