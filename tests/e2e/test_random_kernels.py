"""Generated latent Gaussian programs and near misses, fitted by default and by NUTS.

`python -m bench.posteriors.kernels` runs any range of them.
"""

import pytest

from bench.posteriors.kernels import compare_kernels
from bench.posteriors.structured import NEAR_MISSES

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
