"""The results as Markdown."""

import math
import os
import platform
import re
import statistics
from collections.abc import Iterable
from pathlib import Path

from bench.measures import MEASURES
from bench.results import AtMost, Figure, Results, Row

FASTEST = "the best of nutpie and stanli"


def describe_machine() -> str:
    found = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    cores = len(os.sched_getaffinity(0))
    return f"{found[1] if found else platform.machine()}, {cores} core{'s' * (cores > 1)}"


def advantage(row: Row, ours: str, peers: list[str], more_is_better: bool) -> float | None:
    """How many times better our figure is than the best of the peers'.

    If ours failed or was stopped, zero. A peer that was stopped is credited with its bound.
    """
    figures = (row[peer] for peer in peers if peer in row)
    theirs = [f.at_most if isinstance(f, AtMost) else f for f in figures if not isinstance(f, str)]
    if not any(theirs) or ours not in row:
        return None
    own = row[ours]
    if not isinstance(own, float) or own == 0:
        return 0.0
    return own / max(theirs) if more_is_better else min(theirs) / own


def advantages(rows: dict[str, Row], ours: str, peers: list[str], more: bool) -> list[float]:
    found = (advantage(row, ours, peers, more) for row in rows.values())
    return [ratio for ratio in found if ratio is not None]


def number(value: Figure | None) -> str:
    if value is None or isinstance(value, str):
        return "-"
    if isinstance(value, AtMost):
        return f"≤ {number(value.at_most)}"
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def table(header: list[str], rows: Iterable[list[str]]) -> list[str]:
    rule = ["---", *["--:"] * (len(header) - 1)]
    return [*("| " + " | ".join(row) + " |" for row in [header, rule, *rows]), ""]


def tools_in(rows: dict[str, Row], *prefixes: str) -> list[str]:
    tools = dict.fromkeys(tool for row in rows.values() for tool in row)
    return [tool for tool in tools if tool.startswith(prefixes or "")]


def rivals_in(rows: dict[str, Row]) -> dict[str, list[str]]:
    rivals = {tool: [tool] for tool in tools_in(rows) if not tool.startswith("mcmcc")}
    if len(fastest := tools_in(rows, "nutpie", "stanli")) > 1:
        rivals[FASTEST] = fastest
    return rivals


def figure_table(rows: dict[str, Row], more_is_better: bool) -> list[str]:
    tools = tools_in(rows)
    rivals = {
        name: peers
        for name, peers in rivals_in(rows).items()
        if "mcmcc" in tools and name.startswith(("cmdstan", FASTEST))
    }

    def cells(row: Row) -> list[Figure | None]:
        ratios = (advantage(row, "mcmcc", peers, more_is_better) for peers in rivals.values())
        return [*map(row.get, tools), *ratios]

    header = ["Model", *tools, *(f"mcmcc over {name}" for name in rivals)]
    return table(header, ([name, *map(number, cells(row))] for name, row in sorted(rows.items())))


def ratio_table(rows: dict[str, Row], more_is_better: bool) -> list[str]:
    lines = []
    for ours in tools_in(rows, "mcmcc"):
        for name, peers in rivals_in(rows).items():
            if ratios := advantages(rows, ours, peers, more_is_better):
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
    lines = [f"{run}.\n" for run in results.runs]
    for tool, reason in results.missing.items():
        lines += [f"**{tool} is missing:** {reason}.", ""]
    for name, rows in results.figures.items():
        measure = MEASURES[name]
        lines += [f"## {measure.title}", "", *figure_table(rows, measure.more_is_better)]
        lines += ratio_table(rows, measure.more_is_better) + gaps(rows)
    return "\n".join(lines)
