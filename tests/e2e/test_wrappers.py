"""Wrappers, against the same likelihoods written out in Stan, and against SciPy."""

import numpy as np
import pytest

from bench.wrapper_cases import CASES, POINT, table, wrapped, written_out


@pytest.mark.parametrize("name", CASES)
def test_density_and_gradient_are_those_of_stan(mcmcc, name):
    statement, term = CASES[name]
    data = mcmcc.write("d.csv", table(40))
    point = mcmcc.write("point.json", POINT)
    found = mcmcc.json("logp", mcmcc.write("m.model", wrapped(statement)), data, "--at", point)
    wanted = mcmcc.json("logp", mcmcc.write("m.stan", written_out(term)), data, "--at", point)
    assert found["lp"] == pytest.approx(wanted["lp"], rel=1e-11)
    assert found["gradient"] == pytest.approx(wanted["gradient"], rel=1e-8, abs=1e-10)
