"""Runs mcmcc and each installed peer side by side, on the same models and data."""

import argparse
import os
import random
import shlex
import sys
import tempfile
from fnmatch import fnmatch
from functools import partial
from pathlib import Path

from bench import add_mcmcc_option, catalogue
from bench.build_cache import default_cache
from bench.measures import MEASURES, Pairing
from bench.peers.base import DEFAULT_DRAWS, Peer
from bench.peers.cmdstan import CmdStan
from bench.peers.cmdstan_build import Toolchain
from bench.peers.mcmcc import Mcmcc
from bench.peers.python import PythonPeer
from bench.process import Unmeasured
from bench.report import describe_machine, markdown, number
from bench.results import Figure, Results

USUAL_TOOLS = ["mcmcc", "cmdstan", "pymc", "nutpie", "nutpie-low-rank", "stanli", "stanli-fast"]
USUAL_MEASURES = [name for name in MEASURES if name != "preparation"]
ALL_TOOLS = [
    *USUAL_TOOLS,
    "mcmcc-evaluator",
    "cmdstan-tuned",
    "mcmcc-metropolis",
    "pymc-metropolis",
]


def absolute(text: str) -> Path:
    return Path(text).absolute()


def make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="python -m bench", description=__doc__)
    add = parser.add_argument
    add("--models", nargs="+", metavar="NAME", help="names, or patterns with *; default: all")
    add("--tools", nargs="+", choices=ALL_TOOLS, default=USUAL_TOOLS)
    add("--measures", nargs="+", choices=list(MEASURES), default=USUAL_MEASURES)
    add("--sample", type=int, metavar="N", help="N of the models, drawn with a fixed seed")
    add("--part", nargs=2, type=int, metavar=("K", "N"), help="every Nth model, from the Kth")
    add("--rows", nargs="+", type=int, default=[10_000], help="of the hierarchical model")
    add("--families", nargs="+", type=int, metavar="ROWS", help="the families, at these sizes")
    add("--cases", nargs="+", type=absolute, metavar="MODEL", help="with the CSV files beside each")
    add("--twins", type=absolute, help="the folder of each case's NAME.stan and NAME.py")
    add("--draws", type=int, default=DEFAULT_DRAWS, help="for each of the four chains")
    add("--repeats", type=int, default=1, help="take the median over seeds 1 to this")
    add("--core", type=int, help="pin everything to this core")
    add("--timeout", type=float, default=600, help="seconds for one command")
    add("--sampling-limit", type=float, default=300, help="processor seconds for a whole fit")
    add("--out", type=absolute, metavar="STEM", help="also write STEM.json and STEM.md")
    add("--answers", type=absolute, help="a folder of JSON files, each naming a program and data")
    add("--programs", type=absolute, help="the folder of those Stan programs")
    add("--data", type=absolute, help="the folder of that data, as .json or .json.zip")
    add("--collection", type=absolute, help="a folder of NAME.stan files, with NAME.data.json")
    add_mcmcc_option(parser)
    add("--cmdstan", type=absolute, default=os.environ.get("CMDSTAN", "cmdstan"))
    add("--python", default=sys.executable, help="the interpreter that has the Python peers")
    add("--cache", type=absolute, default=default_cache(), help="for the peers' builds")
    return parser


def make_tools(options: argparse.Namespace, scratch: Path) -> dict[str, Peer]:
    python = partial(PythonPeer, options.python, cache=options.cache)
    tools: dict[str, Peer] = {
        "mcmcc": Mcmcc(options.mcmcc, scratch),
        "mcmcc-evaluator": Mcmcc(options.mcmcc, scratch, evaluator_only=True),
        "mcmcc-metropolis": Mcmcc(options.mcmcc, scratch, sampler="metropolis"),
        "cmdstan": CmdStan(Toolchain(options.cmdstan, options.cache, is_tuned=False)),
        "cmdstan-tuned": CmdStan(Toolchain(options.cmdstan, options.cache, is_tuned=True)),
        "pymc": python("pymc", "pymc"),
        "pymc-metropolis": python("pymc", "metropolis"),
        "nutpie": python("nutpie", "diagonal"),
        "nutpie-low-rank": python("nutpie", "low-rank"),
        "stanli": python("stanli", "default"),
        "stanli-fast": python("stanli", "fast"),
    }
    return {name: tools[name] for name in options.tools}


def choose_recipes(
    parser: argparse.ArgumentParser, options: argparse.Namespace
) -> dict[str, catalogue.Recipe]:
    folders = [options.answers, options.programs, options.data]
    if all(folders):
        recipes = catalogue.folder_recipes(
            options.answers, options.programs, options.data, options.measures == ["ess"]
        )
    elif any(folders):
        parser.error("--answers, --programs and --data go together")
    elif options.collection:
        recipes = catalogue.collection_recipes(options.collection, options.mcmcc)
    elif options.cases:
        if not options.twins or not set(options.measures) <= {"summary", "started"}:
            parser.error("--cases needs --twins, and takes only the measures summary and started")
        recipes = catalogue.case_recipes(options.cases, options.twins)
    elif options.families:
        recipes = catalogue.family_recipes(options.families)
    else:
        recipes = catalogue.own_recipes(options.rows)
    names = [n for n in recipes if any(fnmatch(n, pattern) for pattern in options.models or "*")]
    if not names:
        parser.error(f"no model matches; there are: {', '.join(recipes) or 'none'}")
    if options.sample:
        names = sorted(random.Random(1).sample(names, min(options.sample, len(names))))
    if options.part:
        part, parts = options.part
        if not 1 <= part <= parts:
            parser.error("--part K N needs K from 1 to N")
        names = names[part - 1 :: parts]
    return {name: recipes[name] for name in names}


def save(results: Results, stem: Path | None) -> None:
    """It follows every figure, so that a long run can be stopped."""
    if stem:
        results.save(Path(f"{stem}.json"))
        Path(f"{stem}.md").write_text(markdown(results))


def measure_pairing(
    pairing: Pairing, model: str, tool: str, options: argparse.Namespace, results: Results
) -> None:
    for name in options.measures:
        figure: Figure
        try:
            figure = MEASURES[name].take(pairing)
        except (Unmeasured, OSError) as reason:
            figure = str(reason)
        results.record(name, model, tool, figure)
        shown = figure if isinstance(figure, str) else number(figure)
        print(f"{model}, {tool}, {name}: {shown}", file=sys.stderr)
        save(results, options.out)


def main() -> None:
    parser = make_parser()
    options = parser.parse_args()
    recipes = choose_recipes(parser, options)
    if options.core is not None:
        os.sched_setaffinity(0, {options.core})
    with tempfile.TemporaryDirectory(prefix="mcmcc-bench-") as scratch:
        tools = make_tools(options, Path(scratch))
        missing = {name: why for name, tool in tools.items() if (why := tool.absence())}
        command = shlex.join(["python", "-m", "bench", *sys.argv[1:]])
        present = [name for name in tools if name not in missing]
        results = Results([f"`{command}` on {describe_machine()}"], missing)
        seeds = range(1, options.repeats + 1)
        settings = (options.draws, seeds, options.timeout, options.sampling_limit)
        for model, recipe in recipes.items():
            with tempfile.TemporaryDirectory(dir=scratch) as name:
                try:
                    problem = recipe(Path(name))
                except Unmeasured as reason:
                    results.missing[model] = str(reason)
                    save(results, options.out)
                    continue
                for tool in present:
                    pairing = Pairing(tools[tool], problem, Path(name), *settings)
                    measure_pairing(pairing, model, tool, options, results)
    print(markdown(results))


if __name__ == "__main__":
    main()
