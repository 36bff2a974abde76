"""The Python package, which is built beside the command."""

import datetime
import importlib
import re
import signal
import subprocess
import sys
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import polars as pl
import pytest
from conftest import BINARY
from scipy import stats

# A library that was built with a sanitizer cannot be loaded into a plain Python.
pytestmark = pytest.mark.once

MIXED = """
data { factor shop; column date day; column int sale; column real price; column int sold; }
priors { a[shop] ~ normal(0, 1); b ~ normal(0, 1); }
likelihood { sold ~ poisson_log(a[shop] + b * (sale + price + (day - 19782) / 10)); }
"""
ROWS = {
    "shop": ["Süd", "<b>", "Süd", "Nord", "Nord", "<b>"],
    "day": [datetime.date(2024, 2, 25) + datetime.timedelta(k) for k in range(6)],
    "sale": [True, False, False, True, True, False],
    "price": [0.1, 1 / 3, -0.7, 0.25, 1e-9, -1.0],
    "sold": [3, 0, None, 5, 2, 1],
}
MEAN = """
data { column real y; } priors { mu ~ normal(0, 1); } likelihood { y ~ normal(mu, 1); }
"""
Y = np.array([0.5, 1.5, 2.0, 0.2])


def python(mcmcc, script):
    return subprocess.Popen(
        [sys.executable, "-c", script],
        env=mcmcc.environment | {"PYTHONPATH": str(BINARY.parent / "python")},
        stdout=subprocess.PIPE,
        text=True,
    )


def pandas_with_own_types():
    frame = pd.DataFrame(ROWS).astype({"shop": "category", "sale": "boolean", "sold": "Int64"})
    # Half past midnight there is the day before in UTC.
    times = pd.to_datetime(frame["day"]) + pd.Timedelta(minutes=30)
    return frame.assign(day=times.dt.tz_localize("Asia/Tokyo"), junk=[[1]] * 6).set_index("shop")


def polars_with_own_types():
    day = pl.col("day").cast(pl.Datetime).dt.replace_time_zone("Asia/Tokyo")
    return pl.LazyFrame(ROWS).with_columns(day, pl.col("shop").cast(pl.Categorical), junk=[1])


FORMS = {
    "lists": lambda: ROWS,
    "arrays": lambda: {name: np.array(values) for name, values in ROWS.items()},
    "masked": lambda: ROWS | {"sold": np.ma.masked_equal([3, 0, -1, 5, 2, 1], -1)},
    "series": lambda: dict(pd.DataFrame(ROWS).items()),
    "pandas": lambda: pd.DataFrame(ROWS),
    "pandas types": pandas_with_own_types,
    "pandas objects": lambda: pd.DataFrame(ROWS, dtype=object),
    "pandas text": lambda: pd.DataFrame(ROWS).map(str, na_action="ignore"),
    "polars": lambda: pl.DataFrame(ROWS),
    "polars types": polars_with_own_types,
}


@pytest.mark.parametrize("form", FORMS)
def test_data_in_memory_give_the_draws_of_the_file(package, mcmcc, form):
    pd.DataFrame(ROWS).to_csv("rows.csv", index=False)
    mcmcc("fit", mcmcc.write("m.model", MIXED), "rows.csv", "--seed", 3)
    with pytest.warns(package.ModelWarning, match="'sold' is blank in 1 of 6") as caught:
        fit = package.fit(MIXED, FORMS[form](), seed=3)
    assert caught[0].filename == __file__
    assert fit.labels("a") == [["<b>", "Nord", "Süd"]]
    assert fit["a"][:, :, 2].tolist() == mcmcc.draws("m.fit")["a.3"]


def test_an_ordered_categorical_lists_the_levels(package):
    model = "data { factor g; } priors { a[g] ~ normal(0, 1); }"
    levels = ["low", "mid", "high"]
    ordered = pd.Categorical(["high", "low"], levels, ordered=True)
    for column in (ordered, pl.Series(["high", "low"], dtype=pl.Enum(levels))):
        assert package.fit(model, {"g": column}, seed=1).labels("a") == [levels]
    assert package.fit(model, {"g": ordered.as_unordered()}, seed=1).labels("a") == [
        ["high", "low"]
    ]
    assert package.fit(model, {"g": [10, 9, 9]}, seed=1).labels("a") == [["9", "10"]]


def test_a_dict_serves_a_stan_program(package):
    model = """
    data { int N; array[2] matrix[N, 3] X; array[2] tuple(int, vector[2]) pairs; real top;
           array[0, 2] int none; vector[2] gaps; }
    parameters { real a; } model { a ~ normal(0, 1); }
    generated quantities { array[2] matrix[N, 3] copy = X; real part = pairs[2].2[1];
                           int odd = is_inf(top) + is_nan(gaps[1]); }
    """
    cube = np.asfortranarray(np.arange(24).reshape(2, 4, 3))
    pairs = [{"1": 1, "2": [2, 3]}, {"1": 4, "2": [5, 6]}]
    data = {"N": 4.0, "X": cube, "pairs": pairs, "top": np.inf, "none": [], "gaps": [np.nan, 1]}
    fit = package.fit(model, data, seed=1)
    assert (fit["copy"][0, 0] == cube).all() and (fit["part"] == 5).all()
    assert fit["odd"].dtype == np.int64 and (fit["odd"] == 2).all()
    with pytest.raises(package.Error, match="data: N: error: .* an integer here, but there is 4.5"):
        package.fit(model, data | {"N": 4.5})


def test_complex_numbers_go_in_and_come_out(package):
    model = """
    data { complex c; complex_matrix[2, 3] Z; }
    parameters { real a; } model { a ~ normal(0, 1); }
    generated quantities { complex_matrix[2, 3] product = c * Z; complex z = c + a; }
    """
    Z = np.arange(12.0).view(complex).reshape(2, 3)
    fit = package.fit(model, {"c": 2j, "Z": Z}, seed=1)
    assert (fit["product"] == 2j * Z).all() and (fit["z"] == fit["a"] + 2j).all()
    assert fit.labels("product") == [None, None]


def test_faults_are_exceptions(package):
    for model, data, options, kind, words in [
        (MEAN.replace("(mu,", "(mv,"), {"y": Y}, {}, package.Error, r"model.model:2:\d+: error"),
        (MEAN, {"y": ["1", "x"]}, {}, package.Error, "row 2, column 'y': error: 'x' is not a"),
        (MEAN, pd.DataFrame({"y": []}), {}, package.Error, "has 0 rows"),
        (MEAN, pd.DataFrame(), {}, package.Error, "no named columns"),
        ("absent.model", None, {}, package.Error, "cannot read"),
        (MEAN, {"y": Y}, {"language": "stan"}, package.Error, r"\.stan"),
        (MEAN, {"y": Y}, {"chains": 0}, package.Error, "between 1 and"),
        (MEAN, {"y": Y}, {"chains": 2**40}, ValueError, "chains: "),
        (MEAN, {"y": Y}, {"seed": -1}, ValueError, "seed: "),
        (MEAN, {"y": Y}, {"draws": 1.5}, TypeError, "draws: "),
        (MEAN, {"y": Y}, {"tune": 5}, TypeError, "'tune' is not an option"),
        (MIXED, ROWS | {"shop": 1}, {}, package.Error, "a value of that name outside any table"),
        (MEAN, Y, {}, TypeError, "not ndarray"),
        (MEAN, {"y": ["1\0"]}, {}, ValueError, "null"),
    ]:
        with pytest.raises(kind, match=words):
            package.fit(model, data, **options)


def test_an_untrusted_fit_warns(package):
    with pytest.warns(package.UntrustedWarning, match="Not trusted"):
        assert not package.fit(MEAN, {"y": Y}, draws=20, seed=1).trusted
    with (
        warnings.catch_warnings(action="error"),
        pytest.raises(package.ModelWarning, match="blank"),
    ):
        package.fit(MEAN, {"y": [1, None]})


def test_a_saved_fit_holds_its_data(package, mcmcc):
    fit = package.fit(MEAN, pd.DataFrame({"y": Y}), seed=1, init={"mu": np.float64(1)})
    assert not list(mcmcc.folder.iterdir())
    fit.save("kept.fit")
    with pytest.raises(package.Error, match="kept.fit"):
        fit.save("kept.fit")
    opened = package.open_fit("kept.fit")
    assert (opened["mu"] == fit["mu"]).all() and opened.summary()["seed"] == 1
    assert (opened.predict(seed=2)["y"].draws == fit.predict(seed=2)["y"].draws).all()
    assert mcmcc("predict", "kept.fit").stdout.splitlines()[1].startswith("0.5,")


def test_a_fit_of_a_frame_is_extended(package):
    package.fit(MEAN, {"y": Y}, seed=1, draws=500, out="short.fit")
    whole = package.fit(MEAN, {"y": Y}, seed=1, draws=800)
    assert (package.resume("short.fit", draws=800)["mu"] == whole["mu"]).all()


def test_the_keywords_are_those_of_the_table(package, root):
    from scripts.python_keywords import module

    assert (root / "interfaces/python/mcmcc/_keywords.py").read_text("utf-8") == module()
    fit = package.fit(MEAN, {"y": Y}, seed=1, draws=500, out="a.fit", checkpoint=1e-3, keep=["mu"])
    longer = package.resume("a.fit", draws=600, checkpoint=1e-3)
    assert (longer["mu"][:, :500] == fit["mu"]).all()
    with pytest.raises(package.Error, match="checkpoint= must be positive"):
        package.resume("a.fit", checkpoint=-1)
    for name in ("shard", "json", "by"):
        with pytest.raises(TypeError, match="is not an option"):
            package.fit(MEAN, {"y": Y}, **{name: True})
    with pytest.raises(TypeError, match="'keep' is not an option"):
        package.simulate(MEAN, {"y": Y}, keep="mu")


def test_messages_spell_options_as_keywords(package):
    for options, words in [
        ({"target_accept": 2}, "target_accept= must be between 0 and 1"),
        ({"proposal": "constrained"}, 'proposal= needs sampler="metropolis" or "barker"'),
        ({"keep": "--draws"}, "keep= names '--draws'"),
    ]:
        with pytest.raises(package.Error, match=words):
            package.fit(MEAN, {"y": Y}, **options)
    with pytest.raises(package.Error, match="add drop_missing=True to"):
        package.fit(MIXED, ROWS | {"price": [None, 1, 2, 3, 4, 5]})
    with pytest.raises(package.Error, match=r"normal\(0, --draws\)"):
        package.fit("priors { mu ~ normal(0, --draws); }")
    with pytest.warns(package.UntrustedWarning, match=r"run longer with draws=\d+|out draws=,"):
        short = package.fit(MEAN, {"y": Y}, draws=20, seed=1)
    for shown in (repr(short), short._repr_html_(), str(short.summary()["problems"])):
        assert "draws=" in shown and "--draws" not in shown

    respell = importlib.import_module("mcmcc._spelling").respell
    for said, meant in {
        "use --target-accept 0.95.": "use target_accept=0.95.",
        "(--all shows every row)": "(all_rows=True shows every row)",
        "with --dates dmy, --dates mdy or": 'with dates="dmy", dates="mdy" or',
        "'k' is left out; --outcome k says why": """'k' is left out; outcomes="k" says why""",
        "or with --set N=VALUE.": 'or with data={"N": VALUE}.',
        "'mcmcc resume a.fit' continues it": 'mcmcc.resume("a.fit") continues it',
        "the model's --init, or a--init": "the model's init=, or a--init",
    }.items():
        assert respell(said) == meant


def test_groups_give_one_table(package):
    rows = pd.DataFrame({"g": [*"aabbc"], "y": [*Y, np.inf]})
    with pytest.warns(package.UntrustedWarning):
        groups = package.fit_groups(MEAN, rows, by="g", seed=1, out="groups.fit")
        assert package.open_groups("groups.fit")["groups"] == groups["groups"]
    table = groups.to_pandas()
    assert table["mean"].iloc[:2].tolist() == pytest.approx([2 / 3, 2.2 / 3], abs=0.05)
    assert table["trusted"].tolist() == [True, True, False] and table["error"].iloc[2]
    assert "mu" in str(groups)


def test_the_prior_and_the_mode(package):
    prior = package.simulate(MEAN, {"y": Y}, seed=1)
    assert prior["y"].std() == pytest.approx(np.sqrt(2), abs=0.06)
    mode = package.optimize(MEAN, {"y": Y}, likelihood=True)
    assert mode["variables"]["mu"]["estimate"] == pytest.approx(Y.mean())


def test_predictions_and_loo_match_closed_forms(package):
    fit = package.fit(MEAN, {"y": Y}, seed=1, draws=5000)
    predicted = fit.predict({"y": [None] * 3}, seed=1)["y"]
    exact = stats.norm(Y.sum() / 5, np.sqrt(1.2))
    assert predicted.draws.shape == (4, 5000, 3)
    assert predicted.mean == pytest.approx(exact.mean(), abs=0.05)
    assert predicted.upper == pytest.approx(exact.ppf(0.945), abs=0.08)
    assert fit.predict(expected=True)["y"].draws[:, :, 0] == pytest.approx(fit["mu"])
    elpd = stats.norm((Y.sum() - Y) / 4, np.sqrt(1.25)).logpdf(Y).sum()
    assert fit.loo()["fits"][0]["elpd"] == pytest.approx(elpd, abs=0.06)


@pytest.mark.parametrize("expected", [False, True])
def test_a_factor_is_summarised_by_its_probabilities(package, expected):
    model = """data { factor pet; column real y; } priors { p ~ dirichlet([1, 1, 1]); }
    likelihood { pet ~ categorical(p); y ~ normal(p[1], 1); }"""
    fit = package.fit(model, {"pet": ["cat", "dog", "dog", "eel"], "y": Y}, seed=1)
    predicted = fit.predict(expected=expected, seed=1)
    assert predicted["pet"].draws.shape[2:] == ((4, 3) if expected else (4,))
    assert predicted["pet"].mean == pytest.approx(np.tile(fit["p"].mean((0, 1)), (4, 1)))
    assert predicted["y"].mean == pytest.approx(predicted["y"].draws.mean((0, 1)))


def test_arviz_gets_labels_and_outcomes(package, root):
    import arviz

    fit = package.fit(MIXED, pd.DataFrame(ROWS).dropna(), seed=1)
    data = fit.to_arviz()
    assert (data.posterior["a"].sel(shop="Nord").values == fit["a"][:, :, 1]).all()
    assert data.sample_stats["diverging"].dtype == bool
    assert data.observed_data["sold"].values.tolist() == [3, 0, 5, 2, 1]
    assert data.log_likelihood["sold"].shape == data.posterior_predictive["sold"].shape
    theirs = arviz.summary(data, round_to="none")["ess_bulk"]
    assert fit.summary().to_pandas()["ess_bulk"].to_dict() == pytest.approx(theirs.to_dict())
    assert "&lt;b&gt;" in fit._repr_html_() and "a[<b>]" not in fit._repr_html_()


def test_compare_and_loo_take_paths_and_inference_data(package):
    fit = package.fit(MEAN, {"y": Y}, seed=1, out="mean.fit")
    data, elpd = fit.to_arviz(), fit.loo()["fits"][0]["elpd"]
    for draws in [fit, data, "mean.fit"]:
        assert package.compare(fit, draws)["z_largest"] == 0
        assert package.loo(draws)["fits"][0]["elpd"] == pytest.approx(elpd)
    ranked = package.loo({"ours": fit, "theirs": data})["fits"]
    assert {each["name"] for each in ranked} == {"ours", "theirs"}
    data.posterior["mu"] += 1
    with warnings.catch_warnings(action="ignore"):
        assert not package.compare(fit, data)["agree"]
    with pytest.raises(TypeError, match="not ndarray"):
        package.compare(fit, fit["mu"])


def test_the_density_serves_another_sampler(package):
    model = package.Model(MEAN, {"y": Y})
    lp, gradient = model.log_density_gradient([0.3])
    assert lp == pytest.approx(stats.norm.logpdf([*Y, 0], 0.3).sum(), rel=1e-14)
    assert gradient == pytest.approx([Y.sum() - 5 * 0.3], rel=1e-14)
    with pytest.raises(ValueError, match="shape"):
        model.log_density_gradient([1, 2])
    exact = np.random.default_rng(1).normal(Y.sum() / 5, np.sqrt(0.2), (4, 1000, 1))
    adopted = package.open_fit(model.adopt(exact).save("own.fit"))
    assert (adopted["mu"] == exact[:, :, 0]).all() and adopted.loo()["trusted"]
    assert package.compare(adopted, model.fit(seed=1))["agree"]
    with pytest.raises(package.Error, match="discrete"):
        package.Model("priors { k ~ bernoulli(0.5); }").log_density_gradient([])


def test_threads_may_share_a_model(package):
    model = package.Model(MEAN, {"y": Y})

    def work(seed):
        return model.fit(seed=seed % 2)["mu"].sum(), model.log_density_gradient([seed % 2])[0]

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(work, range(8))) == [work(0), work(1)] * 4


@pytest.mark.parametrize("block", ["transformed data", "model"])
def test_ctrl_c_ends_a_call_that_has_released_the_gil(mcmcc, block):
    endless = f"{block} {{ real x = 0; while (x < 1) x *= 2; if (x > 5) reject(x); }}"
    endless = "parameters { real a; }" * (block == "model") + endless
    script = f"""
import mcmcc, threading
threading.Timer(0.3, print, ["running"], dict(flush=True)).start()
try:
    mcmcc.fit({endless!r}, engine="evaluator", chains=1)
except KeyboardInterrupt:
    print(mcmcc.fit("priors {{ a ~ normal(0, 1); }}", seed=1).trusted)
"""
    with python(mcmcc, script) as process:
        try:
            assert process.stdout.readline() == "running\n"
            process.send_signal(signal.SIGINT)
            assert process.communicate(timeout=30)[0] == "True\n"
        finally:
            process.kill()


def test_a_fit_of_files_loads_no_large_library(mcmcc, orders):
    script = f"import mcmcc, sys; str(mcmcc.fit(*{list(map(str, orders))})); print(*sys.modules)"
    loaded = python(mcmcc, script).communicate()[0].split()
    assert "mcmcc" in loaded and not {"numpy", "pandas", "polars", "arviz"} & set(loaded)


def test_the_examples_in_the_manual(package, root, tmp_path):
    (tmp_path / "models").symlink_to(root / "models")
    blocks = re.findall(r"```python\n(.*?)```", (root / "docs/guide/python.md").read_text(), re.S)
    names = {}
    with warnings.catch_warnings(action="error", category=package.ModelWarning):
        for block in blocks:
            exec(block, names)
    assert names["fit"].trusted and (tmp_path / "clinics.html").exists()


def test_fits_in_memory_are_relabelled_and_compared(package):
    text = """priors { m[2] ~ normal(0, 5); z[6] ~ discrete_range(1, 2); }
        likelihood { [-3, 2, -3.2, 2.1, -2.9, 1.8] ~ normal(m[z], 0.3); }"""
    folded = package.fit(text, seed=1)
    plain = package.fit(text, seed=2, sampler="nuts", init={"m": [2, -3]})
    assert (np.diff(folded["m"]) > 0).all() and (np.diff(plain["m"]) < 0).all()
    assert "They agree" in str(package.compare(folded, plain))


def test_calibrate_takes_a_frame_and_writes_a_page(package, tmp_path):
    found = package.calibrate(MEAN, {"y": Y}, fits=30, seed=1, report=tmp_path / "mean.html")
    assert found["trusted"] and found.to_pandas().loc["mu", "fits"] == 30
    assert "Estimates against the truth" in (tmp_path / "mean.html").read_text()


def test_chosen_variables_have_a_summary_and_a_frame_of_draws(package):
    text = "data { factor shop; } priors { a[shop] ~ normal(0, 1); m[2, 3] ~ normal(9, 1); }"
    fit = package.fit(text, ROWS, seed=1)
    frame, table = fit.to_pandas(), fit.summary().to_pandas()
    assert frame.mean()[table.index].tolist() == pytest.approx(table["mean"].tolist())
    assert frame.loc[(2, 7), "m[1, 3]"] == fit["m"][2, 7, 0, 2]
    assert list(fit.to_pandas("a")) == list(fit.summary(["a"]).to_pandas().index)
    assert "m[" not in str(fit.summary("a"))
    with pytest.raises(package.Error, match="'b'"):
        fit.summary("b")
