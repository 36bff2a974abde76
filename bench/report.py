"""The results as Markdown."""

import math
import statistics
from collections.abc import Iterable
from dataclasses import dataclass

from bench.measures import MEASURES

# By tool: the figure, or the reason that there is none.
Row = dict[str, float | str]


@dataclass
class Results:
    command: str
    machine: str
    tools: list[str]
    missing: dict[str, str]
    figures: dict[str, dict[str, Row]]  # By measure and problem.


def advantage(row: Row, ours: str, peers: list[str], more_is_better: bool) -> float | None:
    """How many times better our figure is than the best of the peers'. If ours failed, zero."""
    theirs = [figure for peer in peers if isinstance(figure := row[peer], float)]
    own = row[ours]
    if not theirs:
        return None
    if isinstance(own, str) or own == 0:
        return 0.0
    if more_is_better:
        return own / max(theirs) if max(theirs) > 0 else None
    return min(theirs) / own


def number(value: float | str) -> str:
    if isinstance(value, str):
        return "-"
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def table(header: list[str], rows: Iterable[list[str]]) -> list[str]:
    rule = ["---", *["--:"] * (len(header) - 1)]
    return [*("| " + " | ".join(row) + " |" for row in [header, rule, *rows]), ""]


def ratio_table(tools: list[str], rows: dict[str, Row], more_is_better: bool) -> list[str]:
    own = [tool for tool in tools if tool.startswith("mcmcc")]
    peers = [tool for tool in tools if tool not in own]
    rivals = {peer: [peer] for peer in peers} | ({"the best peer": peers} if len(peers) > 1 else {})
    lines = []
    for ours in own:
        for name, rival in rivals.items():
            found = (advantage(row, ours, rival, more_is_better) for row in rows.values())
            if ratios := [ratio for ratio in found if ratio is not None]:
                least = min(ratios)
                geometric = math.exp(statistics.fmean(map(math.log, ratios))) if least else 0.0
                figures = [len(ratios), statistics.median(ratios), geometric, least]
                lines.append([f"{ours} over {name}", *map(number, figures)])
    header = ["Times better", "Models", "Median", "Geometric mean", "Least"]
    return table(header, lines) if lines else []


def gaps(rows: dict[str, Row]) -> list[str]:
    problems: dict[tuple[str, str], list[str]] = {}
    for problem, row in rows.items():
        for tool, figure in row.items():
            if isinstance(figure, str):
                problems.setdefault((tool, figure), []).append(problem)
    lines = [
        f"- No figure for {tool} on {', '.join(names) if len(names) < len(rows) else 'any'}: {why}"
        for (tool, why), names in problems.items()
    ]
    return [*lines, ""] if lines else []


def markdown(results: Results) -> str:
    lines = [f"`{results.command}` on {results.machine}.", ""]
    for tool, reason in results.missing.items():
        lines += [f"**{tool} is missing:** {reason}.", ""]
    for name, rows in results.figures.items():
        measure = MEASURES[name]
        body = ([problem, *map(number, row.values())] for problem, row in rows.items())
        lines += [f"## {measure.title}", "", *table(["Model", *results.tools], body)]
        lines += ratio_table(results.tools, rows, measure.more_is_better) + gaps(rows)
    return "\n".join(lines)
