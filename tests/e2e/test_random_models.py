"""A few random models through each command. `python -m tests.random_models` runs any number."""

import pytest

from tests.random_models.checks import CHECKS, run_check

SLOW = {"shard": 4, "gibbs": 3, "summing_out": 1, "pymc": 2}


@pytest.mark.once
@pytest.mark.parametrize("name", CHECKS)
def test_a_command_agrees_with_numpy(mcmcc, tmp_path, name):
    taken = 0
    for seed in range(1, SLOW.get(name, 6) + 1):
        mcmcc.folder = tmp_path / str(seed)
        taken += run_check(name, seed, mcmcc)
    assert taken > 0
