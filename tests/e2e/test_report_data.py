"""The report's plots of the model against the data, read back from their SVG."""

import datetime

import numpy as np
import pytest
from scipy import stats
from test_report import Page, fit, fit_example, report

LINE = """data { column real x; factor g; column real y; }
priors { a ~ normal(0, 10); b ~ normal(0, 10); u[g] ~ normal(0, 0.01); s ~ exponential(1); }
likelihood { y ~ normal(a + b * x + u[g], s); }"""


def fit_line(mcmcc, signal):
    x, g = np.linspace(-2, 2, 120), np.arange(120) % 4
    y = signal(x, g) + np.random.default_rng(1).normal(0, 0.5, 120)
    fit(mcmcc, LINE, ["x,g,y", *(f"{a},g{b},{c}" for a, b, c in zip(x, g, y, strict=True))])
    return x, y, *report(mcmcc, "m.fit")


def test_a_line_and_its_residuals_are_those_of_least_squares(mcmcc):
    x, y, page, found = fit_line(mcmcc, lambda x, g: 1 + 2 * x)
    assert found["failed_checks"] == [] and next(iter(page.sections)) == "trends"
    plot = page.plot("trends", "y by x")
    fitted = np.polyval(np.polyfit(x, y, 1), x)
    assert plot.points("solid c0")[1] == pytest.approx(fitted, abs=0.05)
    assert plot.points("dots small c6")[1] == pytest.approx(y, abs=0.02)
    drawn = page.plot("residuals", "y").points("dots small c0")[1]
    assert np.sort(drawn)[10:-10] == pytest.approx(
        np.sort(stats.zscore(y - fitted))[10:-10], abs=0.2
    )
    elpd = page.plot("loo", "Predictive density").points("dots small c0")[1]
    assert np.corrcoef(elpd, -((y - fitted) ** 2))[0, 1] > 0.99


@pytest.mark.parametrize(
    ("signal", "flag"), [(lambda x, g: x**2, "y by x"), (lambda x, g: x + (g == 2), "y by g")]
)
def test_a_pattern_that_the_model_misses_is_flagged(mcmcc, signal, flag):
    *_, page, found = fit_line(mcmcc, signal)
    assert flag in found["failed_checks"] and {"y by x", "y by g"} - set(found["failed_checks"])
    assert flag in page.markup[: page.markup.index("<nav>")]
    assert flag in mcmcc("report", "m.fit").stdout


def test_a_falling_series_falls_against_its_dates(mcmcc):
    model = """data { column date day; column real y; }
        priors { vector[size(y)] level; level[1] ~ normal(0, 9);
                 level[2:] ~ normal(level[:size(y) - 1], 0.1 * (day[2:] - day[:size(y) - 1])); }
        likelihood { y ~ normal(level, 0.5); }"""
    days = [datetime.date(2024, 1, 1) + datetime.timedelta(3 * n) for n in range(60)]
    fit(mcmcc, model, ["day,y", *(f"{day},{-n / 5}" for n, day in enumerate(days))])
    page, _ = report(mcmcc, "m.fit")
    ((title, _, svg),) = page.figures("series")
    heights = [float(word) for word in svg.split('"solid c0" d="M')[1].split('"')[0].split()[1::2]]
    assert title == "level by day" and heights == sorted(heights) and ">2024-03<" in svg
    assert "forests" not in page.sections


def test_a_censoring_flag_is_no_predictor(mcmcc, root):
    fit_example(mcmcc, root, "bearings")
    page, found = report(mcmcc, "bearings.fit")
    assert [title for title, *_ in page.figures("trends")] == ["hours by load"]
    assert "groups" not in page.sections and found["failed_checks"] == []


def picture(mcmcc, *words):
    found = mcmcc.json("predict", *words, "--report", "p.html", "--force")
    page = Page(mcmcc.folder / "p.html")
    page.sections["all"] = page.markup
    return next(iter(found["outcomes"].values())), page


def test_predictions_along_a_number_are_a_curve_for_each_group(mcmcc):
    fit_line(mcmcc, lambda x, g: 1 + 2 * x)
    rows = "".join(f"{x},g{g},note {x}\n" for g in (1, 3) for x in (3, 0, 1, 2))
    found, page = picture(mcmcc, "m.fit", mcmcc.write("new.csv", "x,g,note\n" + rows))
    x, y = page.plot("all", "y").points("solid c1")
    assert x == pytest.approx([0, 1, 2, 3], abs=0.01) and "g3" in page.text
    assert y == pytest.approx(sorted(found["mean"][4:]), abs=0.02)


def test_a_forecast_follows_the_observed_values(mcmcc):
    model = """data { column real y; } priors { c ~ normal(0, 1); }
               likelihood { y[2:] ~ normal(c + y[:size(y) - 1], 1); }"""
    fit(mcmcc, model, ["y", *range(10)])
    found, page = picture(mcmcc, "m.fit", mcmcc.write("new.csv", "k\n1\n2\n3\n"), "--continue")
    plot = page.plot("all", "y")
    assert plot.points("solid c0")[0] == pytest.approx([11, 12, 13], abs=0.02)
    assert plot.points("solid c0")[1] == pytest.approx(found["mean"], abs=0.05)
    assert sorted(plot.points("dots small c6")[1]) == pytest.approx(range(10), abs=0.05)


def test_the_rows_of_a_series_are_scored_as_loo_scores_them(mcmcc):
    model = """data { column real y; } priors { c ~ normal(0, 1); }
               likelihood { y[2:] ~ normal(c + y[:size(y) - 1], 1); }"""
    fit(mcmcc, model, ["y", *np.random.default_rng(1).normal(size=30).cumsum()])
    (scored,) = mcmcc.json("loo", "m.fit", "--refits", 0)["fits"]
    worst = scored["row_places"][np.argmin(scored["row_elpd"])] + 1
    page, _ = report(mcmcc, "m.fit")
    assert f"elpd is {scored['elpd']:.1f}," in page.text and f"worst are {worst}," in page.text


def test_an_effect_names_its_groups_as_text(mcmcc):
    fit_line(mcmcc, lambda x, g: 1 + 2 * x)
    new = mcmcc.write("new.csv", "g,place\ng0,<b>\ng1,=1+1\n")
    _, page = picture(mcmcc, "m.fit", new, "--contrast", "x=0,1", "--average-by", "place")
    assert "<b>" in page.text and "=1+1" in page.text and "difference" in page.text


@pytest.mark.parametrize("other", ["", "z ~ normal(m, 9);"])
def test_a_gaussian_process_that_is_integrated_out_follows_its_data(mcmcc, other):
    model = f"""data {{ column real x; column real y; column real z; }}
        priors {{ m ~ normal(0, 1); }}
        likelihood {{ {other} y ~ multi_normal(rep_vector(m, size(y)),
                                              add_diag(gp_exp_quad_cov(x, 2, 1), 0.01)); }}"""
    x = np.linspace(0, 6, 30)
    fit(mcmcc, model, ["x,y,z", *(f"{a},{3 * np.sin(a)},0" for a in x)], "--chains", 1)
    line = report(mcmcc, "m.fit")[0].plot("trends", "y by x").points("solid c0")[1]
    assert line == pytest.approx(3 * np.sin(x), abs=0.1)


@pytest.mark.parametrize(
    "statement",
    [
        "y ~ weighted(normal(m + 0 * x, s), w);",
        "log(y) ~ weighted(normal(log(m) + 0 * x, s / 20), w);",
        "for (i in 1:size(y)) target += w[i] * normal_lpdf(y[i] | m + 0 * x[i], s);",
    ],
)
def test_the_checks_weigh_a_sample_that_favours_high_values(mcmcc, statement):
    model = f"""data {{ column real x; column real y; column real w; }}
        priors {{ m ~ lognormal(3, 1); s ~ exponential(1); }} model {{ {statement} }}"""
    random = np.random.default_rng(2)
    y = random.normal(20, 1, 900)
    y = y[(y > 20) | (random.random(900) < 0.25)]
    rows = [f"{i % 3},{value},{1 if value > 20 else 4}" for i, value in enumerate(y)]
    fit(mcmcc, model, ["x,y,w", *rows, "0,500,0"], "--chains", 1)
    assert y.mean() > 20.4 and report(mcmcc, "m.fit")[1]["failed_checks"] == []


def test_a_predictor_with_blanks_and_a_distribution_is_plotted_against(mcmcc):
    model = """data { column real x; column real y; } priors { b ~ normal(0, 9); }
        likelihood { x ~ normal(0, 1); y ~ normal(b * x, 0.2); }"""
    x = np.random.default_rng(3).normal(size=80)
    fit(mcmcc, model, ["x,y", *(f"{a if i % 9 else ''},{a * a}" for i, a in enumerate(x))])
    page, found = report(mcmcc, "m.fit")
    assert "y by x" in found["failed_checks"]
    assert [title for title, *_ in page.figures("trends")] == ["y by x"]
