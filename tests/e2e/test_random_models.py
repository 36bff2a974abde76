"""A few random models through each command. `python -m tests.random_models` runs any number."""

import pytest

from tests.random_models.checks import CHECKS, run_check

FIRST_SEED = 7
SLOW = {"shard": 4, "gibbs": 3, "summing_out": 1, "pymc": 2}


@pytest.mark.once
@pytest.mark.parametrize("name", CHECKS)
def test_a_command_agrees_with_numpy(mcmcc, tmp_path, name):
    taken = 0
    for seed in range(FIRST_SEED, FIRST_SEED + SLOW.get(name, 6)):
        mcmcc.folder = tmp_path / str(seed)
        taken += run_check(name, seed, mcmcc)
    assert taken > 0
