"""Fits generated posteriors, and compares the trusted fits with the exact answers.

Words after -- are options for `mcmcc fit`. The exit status is 1 if under 98% are trusted, or if
more are wrong while trusted than chance explains.
"""

import argparse
import sys
from pathlib import Path

from bench.posteriors.report import conclusion, markdown
from bench.posteriors.runs import add_run_options, for_each_posterior
from bench.posteriors.trial import Trials


def main() -> int:
    parser = argparse.ArgumentParser("python -m bench.posteriors", description=__doc__)
    parser.add_argument("mcmcc", type=Path, help="the command to test")
    add_run_options(parser)
    parser.add_argument("--timeout", type=float, default=120, help="seconds for a fit (120)")
    parser.add_argument("--keep", type=Path, help="write each model, its data and its answer here")
    parser.add_argument("--cache", type=Path, help="keep the exact answers here, for other runs")
    words = [*sys.argv[1:], "--"]
    split = words.index("--")
    options = parser.parse_args(words[:split])
    if options.first < 0 or min(options.count, options.jobs) < 1:
        parser.error("--first cannot be negative, and --count and --jobs must be positive")
    fit_options = words[split + 1 : -1]
    runner = Trials(options.mcmcc, fit_options, options.timeout, options.keep, options.cache)
    trials = []
    for trial in for_each_posterior(runner.run, options):
        trials.append(trial)
        if trial.end != "right":
            print(f"{trial.number} {trial.end}: {trial.family}", file=sys.stderr)
    print(markdown(trials))
    return int(not conclusion(trials)[0])


if __name__ == "__main__":
    sys.exit(main())
