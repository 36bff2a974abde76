"""mcmcc summary on Stan CSV files that the tests make, so that the draws are known."""

import arviz
import numpy as np
import pytest
from scipy import stats

# Its compiled paths are slow to start, and one of them fails with recent NumPy.
arviz.Numba.disable_numba()


def autoregression(random, shape, correlation):
    draws = random.normal(size=shape)
    for i in range(1, shape[1]):
        draws[:, i] = correlation * draws[:, i - 1] + np.sqrt(1 - correlation**2) * draws[:, i]
    return draws


def write_chains(mcmcc, columns, comments=""):
    columns = {"lp__": np.zeros_like(next(iter(columns.values())))} | columns
    for chain in range(len(columns["lp__"])):
        rows = zip(*(values[chain].tolist() for values in columns.values()), strict=True)
        lines = [",".join(columns), *(",".join(map(repr, row)) for row in rows)]
        mcmcc.write(f"draws/chain-{chain + 1}.csv", comments + "\n".join(lines) + "\n")


def summarise(mcmcc, columns, status=None):
    write_chains(mcmcc, columns)
    return mcmcc.json("summary", "draws", status=status)


def causes(result):
    return [problem["cause"] for problem in result["problems"]]


@pytest.fixture
def random():
    return np.random.default_rng(1)


@pytest.mark.parametrize("shape", [(4, 1000), (3, 501), (2, 4000), (4, 9), (2, 4)])
def test_diagnostics_match_arviz(mcmcc, random, shape):
    columns = {
        "independent": random.normal(size=shape),
        "sticky": autoregression(random, shape, 0.9),
        "antithetic": autoregression(random, shape, -0.8),
        "walk": random.normal(size=shape).cumsum(axis=1),
        "shifted": random.normal(size=shape) + np.arange(shape[0])[:, None],
        "widened": random.normal(size=shape) * (1 + np.arange(shape[0]))[:, None],
        "heavy": random.standard_cauchy(size=shape),
        "spread": np.exp(20 * random.normal(size=shape)),
        "offset": 1e6 + autoregression(random, shape, 0.5),
        "count": random.poisson(3, size=shape).astype(float),
        "coin": (autoregression(random, shape, 0.6) > 0.3).astype(float),
    }
    result = summarise(mcmcc, columns)["variables"]
    for name, draws in columns.items():
        expected = {
            "mean": draws.mean(),
            "sd": draws.std(ddof=1),
            "eti_lower": np.quantile(draws, 0.055),
            "eti_upper": np.quantile(draws, 0.945),
            "r_hat": arviz.rhat(draws),
            "ess_bulk": arviz.ess(draws, method="bulk"),
            "ess_tail": arviz.ess(draws, method="tail"),
            "mcse_mean": arviz.mcse(draws, method="mean"),
            "mcse_sd": arviz.mcse(draws, method="sd"),
        }
        if name == "heavy":
            assert 1 - 1e-7 < result[name]["mcse_sd"] / expected.pop("mcse_sd") < 3 + 1e-7
        for key, value in expected.items():
            if np.isfinite(value):
                assert result[name][key] == pytest.approx(float(value), rel=1e-7), (name, key)


def student(freedom):
    return lambda z: stats.t.ppf(stats.norm.cdf(z), freedom), np.sqrt(freedom / (freedom - 2))


def plateau(z):
    """A uniform on (0, 1), but for 1% of the mass, which is uniform on (10, 60)."""
    return np.interp(stats.norm.cdf(z), [0, 0.99, 0.99, 1], [0, 1, 10, 60])


# A function of a normal draw, and the standard deviation of the result.
TAILS = {
    "student 3": student(3),
    "student 6": student(6),
    "lognormal": (lambda z: np.exp(1.3 * z), stats.lognorm(1.3).std()),
    "plateau": (plateau, np.sqrt(0.99 / 3 + 0.01 * 4300 / 3 - (0.495 + 0.35) ** 2)),
}


@pytest.mark.parametrize("name", TAILS)
def test_the_error_of_an_sd_allows_for_a_heavy_tail(mcmcc, random, name):
    """Each column is a replication. Two errors should miss the truth in 10 of 200, give or take 3.
    ArviZ's miss it in over 40 for the first and the third."""
    function, sd = TAILS[name]
    grid = np.linspace(-6, 6, 12001)
    draws = np.interp(autoregression(random, (2 * 200, 1000), 0.4), grid, function(grid))
    columns = {f"x.{i + 1}": x for i, x in enumerate(draws.reshape(200, 2, 1000).round(4))}
    rows = summarise(mcmcc, columns)["variables"].values()
    misses, errors = np.array([(abs(row["sd"] - sd), row["mcse_sd"]) for row in rows]).T
    assert (misses > 2 * errors).sum() <= 24
    assert np.median(errors) < 2.5 * np.sqrt(np.mean(misses**2))


def test_energy_divergences_and_depth_are_counted(mcmcc, random):
    energy = autoregression(random, (4, 1000), 0.95)
    divergent, depth = np.zeros((4, 1000)), np.full((4, 1000), 3.0)
    divergent[1, 10:13], depth[2, :5] = 1, 7
    columns = {"energy__": energy, "divergent__": divergent, "treedepth__": depth}
    write_chains(mcmcc, columns | {"x": random.normal(size=(4, 1000))}, "# max_depth = 7\n")
    result = mcmcc.json("summary", "draws", status=3)
    assert result["e_bfmi"] == pytest.approx(arviz.bfmi(energy).min(), rel=1e-7)
    assert (result["divergences"], result["max_depth_hits"]) == (3, 5)
    assert causes(result) == ["divergences", "energy"]


@pytest.mark.parametrize("scale", [1e-20, 1e-200, 1e200])
def test_scale_changes_no_diagnostic(mcmcc, random, scale):
    draws = autoregression(random, (4, 500), 0.5)
    result = summarise(mcmcc, {"x": draws, "y": draws * scale})["variables"]
    for key in "ess_bulk", "ess_tail", "r_hat":
        assert result["y"][key] == pytest.approx(result["x"][key], rel=1e-4)
    for key in "sd", "mcse_mean", "mcse_sd":
        assert result["y"][key] / scale == pytest.approx(result["x"][key])


def test_constants_and_rare_indicators_raise_no_alarm(mcmcc, random):
    x, rare = random.normal(size=(4, 1000)), np.zeros((4, 1000))
    rare[0, 100:140] = 1
    columns = {"x": x, "three": 0 * x + 3, "rounded": (x * 0.3) / x, "rare": rare}
    result = summarise(mcmcc, columns, status=0)
    assert result["trusted"] and result["problems"] == []
    for name in "three", "rounded":
        assert result["variables"][name]["fixed"]
        assert result["variables"][name]["ess_bulk"] is None
    assert "fixed" in mcmcc("summary", "draws").stdout


def test_many_healthy_columns_are_trusted(mcmcc, random):
    draws = autoregression(random, (4 * 100, 1000), 0.55).reshape(100, 4, 1000)
    assert summarise(mcmcc, {f"x.{i + 1}": x for i, x in enumerate(draws)}, status=0)["trusted"]
    assert "... 93 more" in mcmcc("summary", "draws").stdout
    assert "x[50]" in mcmcc("summary", "draws", "--all").stdout


def test_identical_chains_are_flagged(mcmcc, random):
    draws = np.tile(random.normal(size=1000), (4, 1))
    assert causes(summarise(mcmcc, {"x": draws}, status=3)) == ["identical_chains"]


def test_a_draw_that_is_not_finite_gives_nulls(mcmcc, random):
    draws = random.normal(size=(4, 1000))
    draws[0, 0] = np.inf
    assert summarise(mcmcc, {"x": draws}, status=3)["variables"]["x"]["mean"] is None


def test_causes_are_found_without_a_model(mcmcc, random):
    noise, side = random.normal(size=(2, 4, 1000)), np.array([[5], [5], [-5], [-5]])
    assert causes(summarise(mcmcc, {"x": noise[0] + side})) == ["modes"]
    swapped = {"mu.1": noise[0] + 1 + side, "mu.2": noise[1] + 1 - side}
    assert causes(summarise(mcmcc, swapped)) == ["swapped_labels"]
    sides = np.sign(autoregression(random, (4, 1000), 0.9995))
    switching = {"mu.1": noise[0] + sides, "mu.2": noise[1] - sides}
    assert causes(summarise(mcmcc, switching)) == ["swapped_labels"]
    slow = 30 * autoregression(random, (4, 1000), 0.99)
    result = summarise(mcmcc, {"a": slow, "b": noise[0] - slow, "c": noise[1]})
    assert causes(result) == ["ridge"] and result["problems"][0]["variables"] == ["a", "b"]


def test_the_table_shows_only_supported_digits(mcmcc, random):
    noise = random.normal(size=(4, 1000))
    noise = (noise - noise.mean()) / noise.std()
    write_chains(mcmcc, {"a": 1.23456 + noise, "b": 123456 + 1000 * noise, "c": -1e-4 + noise})
    header, *rows = mcmcc("summary", "draws", "--interval", "0.95").stdout.splitlines()[:4]
    names = "mean sd eti95_lb eti95_ub ess_bulk ess_tail r_hat mcse_mean mcse_sd histogram"
    assert " ".join(header.split()) == names
    assert [row.split()[1] for row in rows] == ["1.23", "123460", "0.00"]


def test_each_row_has_a_histogram(mcmcc, random):
    even = random.permutation(4000).reshape(4, 1000)
    columns = {
        "flat": even / 7,
        "apart": even % 2 * 100 + even / 4000,
        "coin": 1.0 * (even < 1200),
        "die": 1.0 * (even % 6),
        "fixed": 0.0 * even,
    }
    write_chains(mcmcc, columns)
    rows = mcmcc("summary", "draws", status=None).stdout.splitlines()[1:6]
    assert [row.split()[-1] for row in rows] == ["█" * 8, "█▁▁▁▁▁▁█", "█▄", "█" * 6, "fixed"]


CMDSTAN = """# method = sample (Default)
#   sample
#     num_samples = 8
#     num_warmup = 3
#     save_warmup = true
#     thin = 2
lp__,accept_stat__,m.1.1,m.2.1
0,1,100,100
0,1,100,100
# Adaptation terminated
# Step size = 0.5
# Diagonal elements of inverse mass matrix:
# 1, 1
0,1,1,-inf
0,1,2,nan
0,1,+3,NaN
0,1,6e0,Inf
#
"""


@pytest.mark.parametrize("change", [("", ""), ("\n", "\r\n"), ("# method", "\ufeff# method")])
def test_reads_cmdstan_files_without_their_warmup(mcmcc, change):
    result = mcmcc.json("summary", mcmcc.write("out.csv", CMDSTAN.replace(*change)), status=3)
    assert result["draws"] == 4
    assert result["variables"]["m.1.1"]["label"] == "m[1, 1]"
    assert result["variables"]["m.1.1"]["mean"] == 3


def test_fixed_param_files_have_no_warmup_to_skip(mcmcc):
    text = CMDSTAN.replace("lp__,", "#     algorithm = fixed_param\nlp__,").replace("= 8", "= 12")
    assert mcmcc.json("summary", mcmcc.write("out.csv", text), status=3)["draws"] == 6


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ([""], "holds no draws"),
        (["lp__,x\n"], "holds no draws"),
        (["price,sold\n1,2\n"], "0.csv:1: error: this is not a Stan CSV file"),
        (["lp__,x\n1,2\n1\n"], "0.csv:3: error: the row has 1 value"),
        (["lp__,x\n1,two\n"], "'two' in column 'x' is not a number"),
        (["lp__,x\n#NUM!,1\n"], "'#NUM!' in column 'lp__' is not a number"),
        (["lp__,x,x\n1,2,3\n"], "two columns are named 'x'"),
        (["# method = optimize\nlp__,x\n1,2\n"], "not MCMC draws"),
        (["lp__,x\n1,2\n", "lp__,y\n1,2\n"], "the columns differ"),
        (["lp__,x\n1,2\n", "lp__,x\n1,2\n1,3\n"], "chains must be of one length"),
    ],
)
def test_bad_files_are_refused(mcmcc, files, message):
    paths = [mcmcc.write(f"{i}.csv", content) for i, content in enumerate(files)]
    assert message in mcmcc("summary", *paths, status=1).stderr


def test_a_file_cut_short_draws_a_warning(mcmcc):
    path = mcmcc.write("out.csv", CMDSTAN.replace("0,1,6e0,Inf\n", ""))
    assert "promises 4" in mcmcc("summary", path, status=3).stderr


@pytest.mark.parametrize("shift", range(5))
def test_a_long_file_is_read_across_its_pieces(mcmcc, shift):
    """With one of these shifts, a piece ends between a return and its line feed."""
    text = "lp__,x" + " " * shift + "\r\n" + "0,1\r\n" * 220_000
    path = mcmcc.folder / "c.csv"
    path.write_bytes(f"{text}0,oops\r\n".encode())
    assert "c.csv:220002: error: 'oops'" in mcmcc("summary", path, status=1).stderr
