"""mcmcc markov, against closed forms and NumPy."""

import math

import numpy as np
import pytest
from numpy.testing import assert_allclose

WEATHER = [[0.8, 0.2], [0.4, 0.6]]
PROPOSAL = "0,1/2,1/2\n1/2,0,1/2\n1/2,1/2,0\n"


def table(rows):
    return "".join(",".join(map(str, row)) + "\n" for row in rows)


def analyse(mcmcc, rows, *options):
    text = rows if isinstance(rows, str) else table(rows)
    return mcmcc.json("markov", mcmcc.write("P.csv", text), *options)


def random_chain(rng, size, density):
    weights = rng.random((size, size)) * (rng.random((size, size)) < density)
    weights[np.arange(size), rng.integers(size, size=size)] += 0.1
    return weights / weights.sum(axis=1, keepdims=True)


def stationary(matrix):
    size = len(matrix)
    return np.linalg.solve((np.eye(size) - matrix + 1).T, np.ones(size))


def test_two_states(mcmcc):
    found = analyse(mcmcc, WEATHER, "--steps", 2, "--start", 2, "--function", "1,0")
    assert_allclose(found["power"], [[0.72, 0.28], [0.56, 0.44]])
    assert_allclose(found["distribution"], [0.56, 0.44])
    assert_allclose(found["stationary"], [[2 / 3, 1 / 3]])
    assert found["second_eigenvalue"] == pytest.approx(0.4)
    assert found["asymptotic_variance"] == pytest.approx(2 / 9 * 1.4 / 0.6)
    assert (found["period"], found["mixing_time"]) == (1, 2)
    assert found["irreducible"] and found["reversible"]


def test_walk_on_a_path(mcmcc):
    found = analyse(mcmcc, "1,2\n2,3\n3,4\n", "--edges")
    assert_allclose(found["stationary"], [np.array([1, 2, 2, 1]) / 6])
    assert (found["period"], found["second_eigenvalue"], found["mixing_time"]) == (2, 1, None)


def test_identity_is_reducible(mcmcc):
    found = analyse(mcmcc, np.eye(3, dtype=int), "--function", "1,0,0")
    assert not found["irreducible"]
    assert found["classes"] == [["1"], ["2"], ["3"]]
    assert found["stationary"] == np.eye(3).tolist()
    assert found["expectation"] is None


def test_metropolis_dominates_barker(mcmcc):
    steps, target = 200_000, np.array([1, 3, 2]) / 6
    options = ["--target", "1,3,2", "--function", "1,0,0", "--simulate", steps, "--seed", 1]
    found = {}
    for rule in ["metropolis", "barker"]:
        found[rule] = result = analyse(mcmcc, PROPOSAL, *options, "--accept", rule)
        mcmcc.write(f"{rule}.csv", table(result["matrix"]))
        assert_allclose(result["stationary"], [target])
        error = math.sqrt(result["asymptotic_variance"] / steps)
        assert abs(result["frequencies"][0] - 1 / 6) < 4 * error
    assert_allclose(found["metropolis"]["matrix"][1], [1 / 6, 1 / 2, 1 / 3])
    assert_allclose(found["barker"]["matrix"][1], [1 / 8, 27 / 40, 1 / 5])
    assert found["metropolis"]["asymptotic_variance"] < found["barker"]["asymptotic_variance"]
    mcmcc.write("proposal.csv", PROPOSAL)
    for first, second, order in [
        ("metropolis", "barker", "better"),
        ("barker", "metropolis", "worse"),
        ("barker", "barker", "equal"),
        ("proposal", "barker", "incomparable"),
    ]:
        assert mcmcc.json("markov", f"{first}.csv", "--versus", f"{second}.csv")["peskun"] == order


@pytest.mark.parametrize("rule", ["metropolis", "barker"])
def test_simulated_averages_have_the_asymptotic_variance(mcmcc, rule):
    steps, runs = 2000, 40
    options = ["--target", "1,3,2", "--accept", rule, "--function", "1,0,0", "--simulate", steps]
    paths = [analyse(mcmcc, PROPOSAL, *options, "--seed", seed) for seed in range(runs)]
    variance = steps * np.mean([(path["path_average"] - 1 / 6) ** 2 for path in paths])
    assert abs(variance / paths[0]["asymptotic_variance"] - 1) < 3 * math.sqrt(2 / runs)


@pytest.mark.parametrize("seed", range(25))
def test_random_chains(mcmcc, seed):
    rng = np.random.default_rng(seed)
    size = int(rng.integers(2, 12))
    matrix, function = random_chain(rng, size, rng.choice([0, 0.1, 0.5])), rng.normal(size=size)
    found = analyse(mcmcc, matrix, "--steps", 13, "--function=" + ",".join(map(str, function)))
    powers = [np.linalg.matrix_power(matrix, n) for n in range(300)]
    assert_allclose(found["power"], powers[13], atol=1e-12)
    reach = sum(powers) > 0
    classes = sorted({tuple(np.flatnonzero(row)) for row in reach & reach.T})
    assert found["classes"] == [[str(i + 1) for i in members] for members in classes]
    assert found["closed"] == [reach[members[0]].sum() == len(members) for members in classes]
    returns = [[n for n in range(1, 300) if powers[n][c[0], c[0]] > 0] for c in classes]
    assert found["periods"] == [math.gcd(*times) or None for times in returns]
    shares = np.array(found["stationary"])
    assert_allclose(shares @ matrix, shares, atol=1e-12)
    assert_allclose(shares.sum(axis=1), np.ones(sum(found["closed"])))
    flows = shares.sum(axis=0)[:, None] * matrix
    assert found["reversible"] == np.allclose(flows, flows.T)
    moduli = np.sort(abs(np.linalg.eigvals(matrix)))
    assert found["second_eigenvalue"] == pytest.approx(moduli[-2], abs=1e-6)
    mixed = [n for n, p in enumerate(powers) if abs(p - shares[0]).sum(axis=1).max() <= 0.5]
    assert found["mixing_time"] == min(mixed, default=None)
    if len(shares) == 1:
        centred = function - shares[0] @ function
        solution = np.linalg.solve(np.eye(size) - matrix + shares[0], centred)
        variance = shares[0] @ (centred * (2 * solution - centred))
        assert found["asymptotic_variance"] == pytest.approx(variance, abs=1e-10)


def test_weakly_joined_states(mcmcc):
    found = analyse(mcmcc, [[1 - 1e-9, 1e-9], [1e-9, 1 - 1e-9]])
    assert found["mixing_time"] == pytest.approx(math.log(2) / 2e-9, rel=1e-6)
    found = analyse(mcmcc, [[1, 1e-20, 0], [0, 1, 2e-20], [4e-20, 0, 1]])
    assert_allclose(found["stationary"], [np.array([4, 2, 1]) / 7])
    assert found["mixing_time"] is None


@pytest.mark.parametrize("size", [30, 1001])
@pytest.mark.parametrize("damping", [1, 0.85])
def test_directed_graphs(mcmcc, size, damping):
    rng = np.random.default_rng(size)
    edges = [(i, (i + 1) % size, 1) for i in range(size)]
    edges += (rng.integers(size, size=(3 * size, 3)) + [0, 0, 1]).tolist()
    if damping < 1:
        edges = [edge for edge in edges if edge[0] != 7]
    weights = np.zeros((size, size))
    for start, end, weight in edges:
        weights[start, end] += weight
    weights[weights.sum(axis=1) == 0] = 1
    matrix = damping * weights / weights.sum(axis=1, keepdims=True) + (1 - damping) / size
    options = ["--steps", 2, "--start", 7, "--simulate", 500_000, "--seed", 1]
    options += ["--damping", damping] * (damping < 1)
    found = analyse(mcmcc, edges, "--edges", "--directed", *options)
    assert_allclose(found["stationary"], [stationary(matrix)], atol=1e-12)
    assert_allclose(found["distribution"], matrix[7] @ matrix, atol=1e-14)
    assert abs(np.array(found["frequencies"]) - stationary(matrix)).sum() < 0.06
    assert (found["second_eigenvalue"] is None) == (size > 1000)


def test_a_long_path_needs_no_iteration(mcmcc):
    size = 50_000
    found = analyse(mcmcc, [(i, i + 1) for i in range(size)], "--edges")
    assert_allclose(found["stationary"][0][:2], [0.5 / size, 1 / size])
    assert found["period"] == 2


def test_a_graph_in_many_pieces(mcmcc):
    found = analyse(mcmcc, [(2 * i, 2 * i + 1) for i in range(1001)], "--edges")
    assert found["stationary"] is None
    assert found["stationary_within_class"] == [0.5] * 2002


@pytest.mark.parametrize(
    ("text", "states"),
    [
        ("a,b\n0.8,0.2\n0.4,0.6\n", "ab"),
        ("b,a,\n0.2,0.8,a\n0.6,0.4,b\n", "ab"),
        (",a,b,Remarks\na,0.8,0.2,checked\nb,0.4,0.6,checked\n", "ab"),
        ("a,0.8,0.2\nb,0.4,0.6\n", "ab"),
        ("from,b,a\na,0.2,0.8\nb,0.6,0.4\n", "ab"),
        ('"a" "b"\n"a" 0.8 0.2\n"b" 0.4 0.6\n', "ab"),
        ('"","V1","V2"\n"1",0.8,0.2\n"2",0.4,0.6\n', "12"),
        (",0,1\n0,0.8,0.2\n1,0.4,0.6\n", "01"),
        (",a,,b\n,0.8,,0.2\n,0.4,,0.6\n", "ab"),
        ("0,1\n0.8,0.2\n0.4,0.6\n", "01"),
        ("\ufeffMy chain\r\n\r\n0,8;0,2\r\n0,4;0,6\r\n", "12"),
        ("# rows sum to 1\n4/5\t1/5\n2/5\t3/5", "12"),
    ],
)
def test_layouts_of_a_matrix(mcmcc, text, states):
    found = analyse(mcmcc, text, "--steps", 1)
    assert found["states"] == list(states)
    assert_allclose(found["power"], WEATHER)


@pytest.mark.parametrize(
    "text",
    [
        "1,2\n2,3\n3,2\n",
        "# Nodes: 3, edges: 2\n1 2 1\n2 3 2\n",
        "Weight;Target;Source\n0,5;2;1\n1;3;2\n",
        "left,right\n1,2\n2,3\n2,3\n",
    ],
)
def test_layouts_of_an_edge_list(mcmcc, text):
    assert_allclose(analyse(mcmcc, text, "--edges")["stationary"], [[1 / 6, 1 / 2, 1 / 3]])


@pytest.mark.parametrize(
    ("text", "options", "status", "message"),
    [
        (",a,b\na,0.8,0.2\nb,0.4,0.5\n", "", 1, "row 3: error: the row of state 'b' sums to 0.9"),
        ("0.8,0.2\n1.5,-0.5\n", "", 1, "row 2, column '2': error: -0.5 is negative"),
        ("0.8,0.4\n0.2,0.6\n", "", 1, "transpose"),
        ("0.8,0.2\n0.4,0.6\n0.5,0.5\n", "", 1, "3 rows and 2 columns"),
        ("0.8,0.2\n0.4,o.6\n", "", 1, "'o.6' is not a plain number"),
        ("0.8,0.2\n1,\n", "", 1, "blank"),
        ("a,a\n1,0\n0,1\n", "", 1, "two states are named 'a'"),
        (",a,b\na,1,0\nc,0,1\n", "", 1, "'c' has a row, but no column"),
        ("a,b\n", "--edges --directed", 1, "no edge leaves the node 'b'"),
        ("to,weight\na,1\n", "--edges", 1, "two nodes"),
        (PROPOSAL, "--target 1,2", 1, "--target has 2 values, but the chain has 3 states"),
        (PROPOSAL, "--steps 1 --start 4", 1, "no state '4'"),
        (PROPOSAL, "--target 1,0,2", 2, "positive"),
        (PROPOSAL, "--function 1,,2", 2, "a number for each state"),
        (PROPOSAL, "--damping 0.5", 2, "need --edges"),
    ],
)
def test_refusals(mcmcc, text, options, status, message):
    done = mcmcc("markov", mcmcc.write("P.csv", text), *options.split(), status=status)
    assert message in done.stderr
