"""The report's plots of the model against the data, read back from their SVG."""

import datetime

import numpy as np
import pytest
from scipy import stats
from test_report import fit, fit_example, report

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
