"""A kernel that runs twice on one matrix runs once, unless something changes in between."""

import pytest

MODEL = """parameters {{ real a; }} model {{
  matrix[2, 2] S = [[a, 1], [1, a]];
  vector[2] first = eigenvalues_sym(S);
  {between}
  target += prod(first) + sum(eigenvalues_sym(S));
}}"""


@pytest.mark.parametrize(
    "between, runs, lp, slope",
    [("", 1, 14, 8), ("S[1, 1] = 0;", 2, 11, 7), ("first[1] = 0;", 1, 6, 2)],
)
def test_a_repeat_is_dropped_only_where_it_is_safe(mcmcc, between, runs, lp, slope):
    result = mcmcc.logp(MODEL.format(between=between), [3])
    assert [result["lp"], *result["gradient"]] == pytest.approx([lp, slope])
    printed = mcmcc("emit", "m.model", "--ir", "repeats").stdout
    assert printed.split("// after")[1].count("symmetric_eigen") == runs
