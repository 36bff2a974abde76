"""Draws each tool's gradient speed over CmdStan's, sorted, on a log axis."""

import argparse
from pathlib import Path

import matplotlib as mpl
from matplotlib.figure import Figure

from bench.report import advantages, tools_in
from bench.results import Results, Row

LABELS = {
    "mcmcc": "mcmcc, native",
    "mcmcc-evaluator": "mcmcc, evaluator",
    "stanli-fast": "stanli, fast mode",
}


def draw(rows: dict[str, Row], baseline: str) -> Figure:
    figure = Figure(figsize=(7, 3.8), layout="constrained")
    axes = figure.subplots()
    for tool, label in LABELS.items():
        if ratios := sorted(advantages(rows, tool, [baseline], False)):
            # A failure is a zero, which a log axis cannot show.
            failed = f", {ratios.count(0)} failed" if 0 in ratios else ""
            axes.plot(range(1, len(ratios) + 1), ratios, linewidth=2, label=label + failed)
    axes.axhline(1, color="grey", linestyle="--", label=baseline)
    axes.set_yscale("log", nonpositive="mask")
    axes.yaxis.set_major_formatter("{x:,g}×")
    axes.locator_params(axis="x", integer=True)
    axes.minorticks_off()
    axes.grid(axis="y", alpha=0.3)
    axes.spines[["top", "right"]].set_visible(False)
    axes.set(xlabel="Models, sorted for each tool", ylabel="Gradient speed over CmdStan's")
    axes.legend(frameon=False, loc="upper left")
    return figure


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.plot", description=__doc__)
    parser.add_argument("results", nargs="+", type=Path, help="JSON files; later figures win")
    parser.add_argument("--out", type=Path, required=True, help="the SVG file")
    options = parser.parse_args()
    rows = Results.load(options.results).figures.get("gradient", {})
    baselines = tools_in(rows, "cmdstan")
    if not baselines:
        parser.error("the results have no gradient times for CmdStan")
    # Text stays text, and the same figures give the same file.
    with mpl.rc_context({"svg.fonttype": "none", "svg.hashsalt": "mcmcc"}):
        draw(rows, baselines[0]).savefig(options.out, metadata={"Date": None})


if __name__ == "__main__":
    main()
