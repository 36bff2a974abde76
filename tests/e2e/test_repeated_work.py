"""Work that rows or columns repeat is done once: in the density, the output and the summary."""

import numpy as np
import pytest
from scipy import special

PEOPLE, CLASSES, ITEMS = 500, 6, 12
EACH_PERSON = """
  for (j in 1:J) {
    array[C] real parts;
    for (c in 1:C) {
      array[I] real items;
      for (i in 1:I) items[i] = y[j, i] * log(p[c, i]) + (1 - y[j, i]) * log(1 - p[c, i]);
      parts[c] = sum(items);
    }
    %s log_sum_exp(parts);
  }"""
PROGRAM = f"""
data {{ int J; int C; int I; matrix[J, I] y; }}
parameters {{ matrix<lower=0, upper=1>[C, I] p; }}
model {{ {EACH_PERSON % "target +="} }}
generated quantities {{ vector[J] each; {EACH_PERSON % "each[j] = uniform_rng(0, 1e-9) +"} }}
"""


def test_latent_classes_match_numpy(mcmcc):
    random = np.random.default_rng(1)
    y = random.integers(0, 2, (PEOPLE, ITEMS))
    data = {"J": PEOPLE, "C": CLASSES, "I": ITEMS, "y": y.tolist()}

    def by_person(p):
        return special.logsumexp(y @ np.log(p.T) + (1 - y) @ np.log1p(-p.T), axis=1)

    files = [mcmcc.write("m.stan", PROGRAM), mcmcc.write("data.json", data)]
    options = ["--sampler", "nuts", "--chains", 1, "--warmup", 5, "--draws", 5, "--seed", 1]
    mcmcc("fit", *files, *options, status=None)
    last = {name: chains[0][-1] for name, chains in mcmcc.draws("m.fit").items()}
    p = np.array([[last[f"p.{c + 1}.{i + 1}"] for i in range(ITEMS)] for c in range(CLASSES)])
    want = by_person(p)
    assert [last[f"each.{j + 1}"] for j in range(PEOPLE)] == pytest.approx(want, abs=1e-8)
    assert last["lp__"] == pytest.approx(want.sum() + np.log(p * (1 - p)).sum())

    # In both functions, the loops over people keep only the logarithm of log_sum_exp.
    for function in mcmcc("emit", *files, "--ir", "factor").stdout.split("function ")[1:]:
        long = (f"= for {PEOPLE} ", f"= for {PEOPLE * CLASSES} ")
        loops = [x for x in function.split("\n  %") if any(head in x for head in long)]
        assert sum(loop.count("= log ") for loop in loops) == 1


def test_only_equal_columns_share_a_summary(mcmcc):
    model = """parameters { real x; } model { x ~ std_normal(); }
    generated quantities { vector[40] v; for (k in 1:40) v[k] = x + (x > 2 ? k % 5 : 0); }"""
    summary = mcmcc.json("fit", mcmcc.write("m.stan", model), "--seed", 1)["variables"]
    draws = mcmcc.draws("m.fit")
    assert len({summary[f"v.{k}"]["mean"] for k in range(1, 41)}) == 5
    for k in range(1, 41):
        assert summary[f"v.{k}"]["mean"] == pytest.approx(np.mean(draws[f"v.{k}"]), abs=1e-12)
