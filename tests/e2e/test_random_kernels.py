"""Generated latent Gaussian programs and near misses, fitted by default and by NUTS.

`python -m bench.posteriors.kernels` runs any range of them.
"""

import pytest

from bench.posteriors.kernels import compare_kernels
from bench.posteriors.structured import NEAR_MISSES, generate

pytestmark = pytest.mark.once

# These are quick, and NUTS can usually sample them.
NUMBERS = 3, 9, 14, 15, 18, 20, 26, 27, 35, 38, 39, 42, 48, 131


@pytest.mark.once
def test_the_default_agrees_with_nuts(mcmcc):
    pairs = [compare_kernels(mcmcc.binary, n, mcmcc.folder / str(n)) for n in NUMBERS]
    report = "\n".join(map(str, pairs))
    assert all(near_miss in report for near_miss in NEAR_MISSES)
    assert {pair.end for pair in pairs} <= {"agree", "only the default trusted"}, report
    agreed = [pair for pair in pairs if pair.end == "agree"]
    assert len(agreed) >= 9 and sum(pair.is_guided for pair in agreed) >= 5, report


def test_no_chain_is_left_at_a_start_where_the_rates_overflow(mcmcc):
    """This program's scale is uniform up to 1,000, and multiplies the log rates of counts."""
    program, _ = generate(318)
    assert "tau ~ uniform(0, 1000)" in program.priors
    files = [mcmcc.write(name, content) for name, content in program.files().items()]
    brief = "--seed", 4, "--warmup", 10, "--draws", 20, "--engine", "evaluator"
    assert mcmcc.json("fit", *files, *brief, status=None)["variables"]["tau"]["mean"] < 1
