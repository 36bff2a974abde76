"""How often `mcmcc compare` calls two correct runs different, and whether it sees a changed prior.

Each pair is two fresh seeds, so the pairs are independent. In every other pair the second run has
only a quarter of the first's draws, as when the two come from different samplers.
"""

import argparse
import json
import tempfile
from pathlib import Path

from bench import add_mcmcc_option
from bench.process import Runner

SCHOOLS = """
transformed data {
  vector[6] y = [24, 9, -4, 6, 0, 15]';
  vector[6] error = [14, 9, 15, 12, 8, 11]';
}
parameters { real mu; real<lower=0> tau; vector[6] effect; }
model {
  mu ~ normal(0, %s);
  tau ~ cauchy(0, 5);
  effect ~ normal(mu, tau);
  y ~ normal(effect, error);
}
"""
HEAVY = """
parameters { real<lower=0, upper=1> u; real three; real<lower=0> skewed; }
model { three ~ student_t(3, 0, %s); skewed ~ lognormal(0, 2); }
generated quantities { real wild = tan(pi() * (u - 0.5)); real inverse = 1 / u; }
"""
DISCRETE = """
priors { p ~ beta(2, %s); int<lower=0, upper=6> count ~ binomial(6, p); }
generated quantities { even = p > 0.5; rare = p > 0.985; int extra = poisson_rng(0.1); }
"""
WIDE = "priors { vector[100] x ~ gamma(%s, 1); }"

# Each has its text, the right value of one prior's setting, a changed one, and options.
MODELS = {
    "hierarchical": (SCHOOLS, 5, 4, []),
    "heavy tails": (HEAVY, 1, 1.3, []),
    "discrete": (DISCRETE, 2, 2.4, []),
    "100 variables": (WIDE, 3, 3.3, []),
    "random walk": (HEAVY, 1, 1.6, ["--sampler", "metropolis", "--thin", "4"]),
}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    add_mcmcc_option(parser)
    parser.add_argument("--pairs", type=int, default=200, help="for each model")
    options = parser.parse_args()
    alarms = 0
    print("| Model | Pairs | Both trusted | Called different | Changed prior caught |")
    print("|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:

        def mcmcc(*words: object) -> str:
            command = [options.mcmcc, *words]
            return Runner(60).run(command, Path(folder), statuses=(0, 3)).output

        def compare(models: list[str], pair: int, extra: list[str]) -> dict[str, bool]:
            for side, model in enumerate(models):
                Path(folder, "m.model").write_text(model)
                draws = 500 if side and pair % 2 else 2000 if pair % 2 else 1000
                run = ["--seed", 2 * pair + side, "--draws", draws, "--out", side, "--force"]
                mcmcc("fit", "m.model", *run, *extra)
            return dict(json.loads(mcmcc("compare", 0, 1, "--json")))

        for name, (text, right, changed, extra) in MODELS.items():
            same = [compare([text % right] * 2, pair, extra) for pair in range(options.pairs)]
            pairs = range(max(options.pairs // 20, 1))
            unlike = [compare([text % right, text % changed], pair, extra) for pair in pairs]
            different = sum(not result["agree"] for result in same)
            trusted = sum(result["trusted"] for result in same)
            caught = sum(not result["agree"] for result in unlike)
            print(f"| {name} | {len(same)} | {trusted} | {different} | {caught} of {len(unlike)} |")
            alarms += different
    return int(alarms >= 0.02 * options.pairs * len(MODELS))


if __name__ == "__main__":
    raise SystemExit(main())
