"""mcmcc summary on Stan CSV files that the tests make, so that the draws are known."""

import json
import re

import arviz
import numpy as np
import pytest
from arviz_versions import IS_OLD, bfmi, from_groups
from scipy import stats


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
            "ess_tail": arviz.ess(draws, method="tail", prob=(0.05, 0.95)),
            "mcse_mean": arviz.mcse(draws, method="mean"),
            "mcse_sd": arviz.mcse(draws, method="sd"),
        }
        if name == "heavy":
            assert 1 - 1e-7 < result[name]["mcse_sd"] / expected.pop("mcse_sd") < 3 + 1e-7
        for key, value in expected.items():
            if np.isfinite(value):
                assert result[name][key] == pytest.approx(float(value), rel=1e-7), (name, key)


def test_the_manual_says_which_tails_arviz_takes(random):
    data = from_groups(posterior={"x": autoregression(random, (4, 500), 0.5)})
    tails = (0.05, 0.95) if IS_OLD else (0.11, 0.89)
    expected = float(arviz.ess(data, method="tail", prob=tails)["x"])
    assert arviz.summary(data, round_to="none").loc["x", "ess_tail"] == pytest.approx(expected)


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
    assert result["e_bfmi"] == pytest.approx(bfmi(energy).min(), rel=1e-7)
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
    rare[0, 100:104] = rare[2, 7] = 1
    columns = {"x": x, "three": 0 * x + 3, "rounded": (x * 0.3) / x, "rare": rare}
    result = summarise(mcmcc, columns, status=0)
    assert result["trusted"] and result["problems"] == []
    for name in "three", "rounded":
        assert result["variables"][name]["fixed"]
        assert result["variables"][name]["ess_bulk"] is None
    assert "fixed" in mcmcc("summary", "draws").stdout


def stays(*spans):
    """An indicator that is 1 for each (chain, start, length)."""
    draws = np.zeros((4, 1000))
    for chain, start, length in spans:
        draws[chain, start : start + length] = 1
    return draws


@pytest.mark.parametrize(
    ("spans", "memory", "trusted", "rare"),
    [
        ([(0, 100, 1), (3, 5, 2)], 0, True, False),
        ([(1, 100, 14)], 0.6, True, True),
        ([(1, 100, 14)], 0, False, False),
        ([(1, 100, 60)], 0.6, False, False),
        ([(2, 940, 60)], 0.6, False, False),
        ([(0, 100, 30), (3, 700, 40)], 0.6, False, False),
        ([(0, start, 1) for start in range(0, 1000, 14)], 0.6, False, False),
    ],
)
def test_a_rare_event_is_judged_by_its_stays(mcmcc, random, spans, memory, trusted, rare):
    x = autoregression(random, (4, 1000), memory)
    result = summarise(mcmcc, {"x": x, "z": stays(*spans)})
    z = result["variables"]["z"]
    assert (result["trusted"], "rare" in z, z["ess_bulk"] is None) == (trusted, rare, rare)
    assert trusted or "for z" in result["verdict"]


def assert_line_fits_table(mcmcc, *paths):
    """Returns the line, once its figures are found to agree with the text and the JSON."""
    result = mcmcc.json("summary", *paths, status=None)
    line, text = result["verdict"], mcmcc("summary", *paths, status=None).stdout
    cells = [row.split() for row in text.split("\n\n")[0].splitlines()[1:]]
    shown = {row[0]: row[5:8] for row in cells if len(row) > 8 and row[5].isdigit()}
    exact = [[x["ess_bulk"], x["ess_tail"], x["r_hat"]] for x in result["variables"].values()]
    rows = np.array([x for x in exact if x[0]] + list(shown.values()), dtype=float)
    ess, r_hat = int(rows[:, :2].min()), rows[:, 2].max()
    assert line in text
    if result["trusted"]:
        most, least = re.search(r"at most ([\d.]+), ESS at least ([\d,]*\d)", line).groups()
        assert r_hat <= float(most) <= result["r_hat_limit"] and float(most) < r_hat + 0.001 + 1e-9
        assert ess == int(least.replace(",", "")) >= 400
        assert (r_hat > 1.01) == (f"allows an R-hat of {result['r_hat_limit']:.3f}" in line)
        return line
    named = re.search(r"R-hat is (\S+) for (\S+)[;.]", line)
    assert bool(named) == (r_hat > result["r_hat_limit"])
    assert not named or (shown[named[2]][2] == named[1] and float(named[1]) > result["r_hat_limit"])
    named = re.search(r"ESS is (\d+) for (\S+)[;.]", line)
    assert bool(named) == (ess < 400)
    assert not named or min(map(int, shown[named[2]][:2])) == int(named[1]) == ess
    return line


def test_the_line_never_contradicts_the_table(mcmcc, random):
    def draw(count, memory):
        return autoregression(random, (4 * count, 1000), memory).reshape(count, 4, 1000)

    sets = [draw(3, memory) for memory in (0.3, 0.6, 0.7, 0.8, 0.85)] + [draw(30, 0.9)]
    # Stretching the middle of one chain takes the folded R-hat through its limits, and not the ESS.
    many = draw(40, 0.3)
    for stretch in 0.18, 0.2, 0.22:
        sets.append(many.copy())
        sets[-1][20, 0] += stretch * np.sign(many[20, 0]) * (abs(many[20, 0]) < 1.2)
    lines = []
    for x in sets:
        z = stays((1, 200, random.integers(1, 20 if len(x) < 40 else 5)))
        write_chains(mcmcc, {f"x.{i + 1}": each for i, each in enumerate(x.round(3))} | {"z": z})
        lines.append(assert_line_fits_table(mcmcc, "draws"))
    for words in "Trusted", "chance allows", "R-hat is", "ESS is":
        assert any(words in line for line in lines), words
    assert not any("divergences" in line for line in lines), "the files record none"


def test_a_fit_keeps_the_limit_that_counted_its_dropped_parameters(mcmcc):
    model = mcmcc.write("m.model", "priors { a[100] ~ normal(0, 1); b ~ normal(0, 1); }")
    fitted = mcmcc.json("fit", model, "--drop", "a", "--seed", 1)
    assert mcmcc.json("summary", "m.fit")["r_hat_limit"] == fitted["r_hat_limit"] == 1.013


def test_the_line_of_an_older_fit_is_worked_out_again(mcmcc):
    mcmcc("fit", mcmcc.write("m.model", "priors { a ~ normal(0, 1); }"), "--seed", 1)
    record = json.loads((mcmcc.folder / "m.fit/fit.json").read_text())
    del record["r_hat_limit"]
    mcmcc.write("m.fit/fit.json", record | {"verdict": "Trusted: ESS at least 99,999."})
    assert assert_line_fits_table(mcmcc, "m.fit") == record["verdict"]


def test_chains_too_short_for_an_ess_are_not_given_one(mcmcc, random):
    line = summarise(mcmcc, {"x": random.normal(size=(4, 3))}, status=3)["verdict"]
    assert line == "Not trusted: there are too few draws to estimate ESS."


def latent_draws(random, levels, memories):
    """Twenty values that fit their data to within sigma, whose log has a level in each chain."""
    noise = [autoregression(random, (1, 1000), memory)[0] for memory in memories]
    sigma = np.exp(np.array(levels)[:, None] + 0.2 * np.array(noise))
    z = random.normal(size=(20, 4, 1000))
    columns = {"lp__": -19 * np.log(sigma) - (z**2).sum(axis=0) / 2, "sigma": sigma}
    return columns | {f"x.{i + 1}": i + sigma * each for i, each in enumerate(z)}


def test_a_collapsed_chain_is_named_and_not_recommended(mcmcc, random):
    columns = latent_draws(random, [0, 0, -9, 0], [0.3, 0.3, 0.99, 0.3])
    (problem,) = summarise(mcmcc, columns, status=3)["problems"]
    assert (problem["cause"], problem["variables"]) == ("collapsed", ["sigma"])
    assert problem["message"].startswith("Chain 3 has collapsed: sigma sinks")
    assert "other chains" not in problem["message"] and "chain" not in problem["advice"]


def test_a_precision_can_collapse_too(mcmcc, random):
    columns = latent_draws(random, [-7, 0, -9, 0], [0.99, 0.3, 0.99, 0.99])
    columns["precision"] = columns.pop("sigma") ** -2
    (problem,) = summarise(mcmcc, columns, status=3)["problems"]
    assert problem["message"].startswith("Chains 1 and 3 have collapsed: precision climbs")
    assert "other chains may be no better" in problem["message"]


def test_a_denser_mode_is_neither_preferred_nor_called_a_collapse(mcmcc, random):
    columns = latent_draws(random, [0, 0, -9, 0], [0.3] * 4)
    (problem,) = summarise(mcmcc, columns, status=3)["problems"]
    assert problem["cause"] == "modes" and not re.search("chain|--", problem["advice"])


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
    assert "Make a + b a parameter" in result["problems"][0]["advice"]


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


def test_a_number_that_a_kill_cut_short_is_not_read(mcmcc):
    path = mcmcc.write("cut.csv", "# num_samples = 1000\nlp__,a\n0,1e-05\n0,3e-05\n0,2.5")
    found = mcmcc.json("summary", path, status=3)
    assert found["draws"] == 2 and found["variables"]["a"]["mean"] == pytest.approx(2e-5)
