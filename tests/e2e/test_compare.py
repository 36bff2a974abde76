"""`compare`, on made-up draws whose truth is known and on real fits."""

import numpy as np
import pytest
from inference_data import dataset, normal, save, save_csv
from scipy import stats

TOWNS = ["Oslo", "Bergen, west", "<b>Tromsø"]
MODEL = """
data { factor town; column real y; }
priors { level[town] ~ normal(0, %s); sigma ~ exponential(1); }
likelihood { y ~ normal(level[town], sigma); }
"""
TABLE = "town,y\n" + "".join(
    f'"{town}",{3 * t + e}\n' for t, town in enumerate(TOWNS) for e in (-1, -0.3, 0, 0.2, 0.5, 1.1)
)


def fit(mcmcc, out, seed, scale=10):
    files = [mcmcc.write("m.model", MODEL % scale), mcmcc.write("d.csv", TABLE)]
    mcmcc("fit", *files, "--seed", seed, "--out", out)
    return out


def compare(mcmcc, first, second, status=0):
    a = save(mcmcc.folder / "a.nc", posterior=first)
    return mcmcc.json("compare", a, save(mcmcc.folder / "b.nc", posterior=second), status=status)


def test_two_seeds_agree_and_a_changed_prior_does_not(mcmcc):
    a, b, c = fit(mcmcc, "a", 1), fit(mcmcc, "b", 2), fit(mcmcc, "c", 3, scale=2)
    same = mcmcc("compare", a, b).stdout
    assert "They agree" in same and "level[Bergen, west]" in same and "loo" not in same
    changed = mcmcc("compare", a, c, status=3).stdout
    assert "They disagree" in changed and "mcmcc loo" in changed
    assert mcmcc.json("compare", a, c, status=3)["variables"]["level.1"]["z_mean"] > 6


def test_the_difference_of_means_is_in_the_summaries_standard_errors(mcmcc):
    result = compare(mcmcc, {"x": normal(1)}, {"x": normal(2) + 0.05})
    a, b = (mcmcc.json("summary", f)["variables"]["x"] for f in ("a.nc", "b.nc"))
    for kind in ("mean", "sd"):
        z = (a[kind] - b[kind]) / np.hypot(a[f"mcse_{kind}"], b[f"mcse_{kind}"])
        assert result["variables"]["x"][f"z_{kind}"] == pytest.approx(z, rel=0.02)


def test_levels_and_dimensions_match_in_any_order(mcmcc):
    means = np.arange(6).reshape(3, 2)
    first = dataset(
        {"m": (["town", "k"], normal(1, 3, 2) + means)}, {"town": TOWNS, "k": ["1", "02"]}
    )
    second = dataset({"m": (["town", "k"], normal(2, 3, 2) + means)}, {"town": TOWNS, "k": [1, 2]})
    second = second.isel(town=[2, 0, 1], k=[1, 0]).transpose("k", "draw", "town", "chain")
    result = compare(mcmcc, first, second)
    assert result["agree"] and len(result["variables"]) == 6
    swapped = second.assign_coords(town=TOWNS)
    assert not compare(mcmcc, first, swapped, status=3)["agree"]


def test_numbered_labels_match_an_unlabelled_dimension_by_number(mcmcc):
    first = dataset({"v": (["k"], normal(1, 3) + [2, 0, 1])}, {"k": ["2", "0", "1"]})
    assert compare(mcmcc, first, {"v": normal(2, 3) + [0, 1, 2]})["agree"]


def test_stan_csv_matches_by_position(mcmcc):
    means = np.arange(6).reshape(3, 2)
    draws = normal(1, 3, 2) + means
    columns = {f"m.{i + 1}.{j + 1}": draws[..., i, j] for j in range(2) for i in range(3)}
    labelled = dataset({"m": (["town", "k"], normal(2, 3, 2) + means)}, {"town": TOWNS})
    files = (
        save_csv(mcmcc.folder / "stan", columns),
        save(mcmcc.folder / "b.nc", posterior=labelled),
    )
    assert mcmcc.json("compare", *files)["variables"]["m.1.2"]["label"] == "m[Oslo, 2]"


def test_what_only_one_side_has_is_listed(mcmcc):
    first = dataset({"v": (["t"], normal(1, 2)), "a": normal(2)}, {"t": ["p", "q"]})
    second = dataset({"v": (["t"], normal(3, 2)), "b": normal(4)}, {"t": ["q", "r"]})
    result = compare(mcmcc, first, second)
    assert [f["unmatched"] for f in result["fits"]] == [["v[p]", "a"], ["v[r]", "b"]]
    save(mcmcc.folder / "c.nc", posterior={"other": normal(5)})
    assert "mcmcc loo" in mcmcc("compare", "a.nc", "c.nc", status=1).stderr
    assert "two fits" in mcmcc("compare", "a.nc", status=2).stderr


def test_a_run_that_has_not_converged_is_named(mcmcc):
    stuck = normal(2) + np.array([[-1], [1], [-1], [1]])
    result = compare(mcmcc, {"x": normal(1) * 2**0.5}, {"x": stuck}, status=3)
    assert not result["trusted"] and [f["trusted"] for f in result["fits"]] == [True, False]
    assert (
        result["verdict"].startswith("Cannot tell") and "b.nc is not trusted" in result["verdict"]
    )


def test_constants_heavy_tails_and_spreads(mcmcc):
    def draws(seed, change):
        z = normal(seed, 4)
        return {
            "third": np.full((4, 500), 0.333333 if change else 1 / 3),
            "constant": np.full((4, 500), 1.0 + change),
            "cauchy": stats.cauchy.ppf(stats.norm.cdf(z[..., 0])) + 0.7 * change,
            "wider": z[..., 1] * (1 + 0.25 * change),
            "tiny": (z[..., 2] + 0.3 * change) * 1e-200,
            "coin": z[..., 3] > 0,
        }

    found = compare(mcmcc, draws(1, 0), draws(2, 1), status=3)["variables"]
    assert [n for n in found if found[n]["differs"]] == ["constant", "cauchy", "wider", "tiny"]
    assert found["cauchy"]["by_rank"] and abs(found["wider"]["z_mean"]) < 3


@pytest.mark.parametrize("correlation", [0, 0.7])
def test_equal_distributions_give_differences_no_larger_than_normal_ones(mcmcc, correlation):
    """The false-alarm rate rests on these tails, for runs of unequal length and of any shape."""

    def draws(seed, length):
        z = normal(seed, 5, 100, draws=length)
        for i in range(1, length):
            z[:, i] = correlation * z[:, i - 1] + (1 - correlation**2) ** 0.5 * z[:, i]
        shapes = [lambda x: x, np.exp, lambda x: np.tan(np.pi * (stats.norm.cdf(x) - 0.5))]
        shapes += [lambda x: 1.0 * (x > 2.7), lambda x: np.floor(np.exp(x / 2))]
        return {f"v{i}": shape(z[:, :, i]) for i, shape in enumerate(shapes)}

    result = compare(mcmcc, draws(1, 1500), draws(2, 500), status=None)
    z = np.array([[v["z_mean"], v["z_sd"]] for v in result["variables"].values()])
    assert result["agree"] and 0.8 < z.std() < 1.05
    assert (abs(z) > stats.norm.isf(0.005)).mean() < 0.02
