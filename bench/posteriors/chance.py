"""How often an exact sampler is called wrong.

Each quantity gets 4 chains of 1,000 draws from its exact posterior, and is judged as a fit is. With
--stay, each draw repeats the last with that probability: 0.8 leaves an ESS of about 440.
"""

import argparse
from functools import partial

import numpy as np
from numpy.random import Generator

from bench.posteriors.catalogue import generate
from bench.posteriors.judging import Score, judge, misses
from bench.posteriors.laws import Mixture
from bench.posteriors.report import z_table
from bench.posteriors.runs import add_run_options, for_each_posterior
from bench.problem import Array

CHAINS, DRAWS = 4, 1000


def exact_chains(marginal: Mixture, rng: Generator, fits: int, stay: float) -> Array:
    shape = fits, CHAINS, DRAWS
    latest = np.maximum.accumulate(np.arange(DRAWS) * (rng.random(shape) >= stay), axis=-1)
    fresh = marginal.draw(rng, fits * CHAINS * DRAWS).reshape(shape)
    return np.take_along_axis(fresh, latest, axis=-1)


def exact_fits(number: int, fits: int, stay: float) -> list[list[Score]]:
    answers, marginals = generate(number).solve()
    rng = np.random.default_rng([number, 1])
    draws = {label: exact_chains(marginals[label], rng, fits, stay) for label in answers}
    return [judge({label: draws[label][i] for label in draws}, answers) for i in range(fits)]


def main() -> None:
    parser = argparse.ArgumentParser("python -m bench.posteriors.chance", description=__doc__)
    add_run_options(parser)
    parser.add_argument("--fits", type=int, default=25, help="for each posterior (25)")
    parser.add_argument("--stay", type=float, default=0, help="a probability (0)")
    options = parser.parse_args()
    work = partial(exact_fits, fits=options.fits, stay=options.stay)
    fits = [scores for found in for_each_posterior(work, options) for scores in found]
    print("\n".join(z_table([score for scores in fits for score in scores])))
    wrong = [missed[0] for scores in fits if (missed := misses(scores))]
    print(*(f"- {score}\n" for score in wrong), sep="")
    print(f"{len(wrong)} of {len(fits):,} exact fits are called wrong.")


if __name__ == "__main__":
    main()
