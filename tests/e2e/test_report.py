"""The HTML pages of report, compare and markov. Plots are read back through their own axes."""

import html
import re
import shutil
from html.parser import HTMLParser
from xml.etree import ElementTree

import numpy as np
import pytest
from arviz_versions import SENSITIVITY_TOLERANCE, from_groups, sensitivity
from browser import Browser
from inference_data import dataset, save
from scipy import stats
from test_summary import autoregression, write_chains

SECTIONS = {"summary", "densities", "forests", "predictions", "sensitivity", "traces", "ranks"}
SECTIONS |= {"autocorrelation", "running-means", "pairs", "energy", "model"}
SECTIONS |= {"groups", "residuals", "loo", "left-out"}
HOSTILE = ["<script>alert(1)</script>", '"><img src=x>', "</svg></style>&amp;", "%s%n", "東京"]
TAGS = """html head meta link title style body h1 h2 h3 nav a p b div ul li pre footer table thead
tbody tr th td details summary figure figcaption small svg path text circle rect"""
NORMAL = """
data { column real y; }
priors { mu ~ normal(%s); }
likelihood { y ~ normal(mu, 2); }
"""


class Plot:
    def __init__(self, svg):
        self.svg = ElementTree.fromstring(svg)
        across, up = [], []
        for text in self.svg.iter("text"):
            if re.fullmatch(r"[-\d.e]+", text.text or "") and text.get("class") == "end":
                up.append((float(text.get("y")) - 4, float(text.text)))
            elif re.fullmatch(r"[-\d.e]+", text.text or ""):
                across.append((float(text.get("x")), float(text.text)))
        self.ticks = across[:-1] if len(across) > 2 else across, up

    def paths(self, name):
        return [path.get("d") for path in self.svg.iter("path") if path.get("class") == name]

    def points(self, name, index=0):
        """The x and y values of a line, or of dots."""
        pairs = re.findall(r"(?:M| )([\d.]+) ([\d.]+)", self.paths(name)[index])
        return [
            np.polyval(np.polyfit(*zip(*ticks, strict=True), 1), places)
            for ticks, places in zip(self.ticks, np.array(pairs, float).T, strict=True)
        ]


class Page(HTMLParser):
    """Also checks that a page holds only our own, inert markup."""

    def __init__(self, path):
        super().__init__()
        self.markup, self.text, self.open_tags = path.read_text("utf-8"), "", []
        self.feed(self.markup)
        assert not self.open_tags and "default-src 'none'" in self.markup
        assert len(self.markup.encode()) < 3e6
        self.sections = dict(re.findall(r'<h2 id="(.*?)">(.*?)(?=<h2|<footer)', self.markup, re.S))

    def handle_starttag(self, tag, attributes):
        assert tag in TAGS.split()
        if tag not in ("meta", "link"):
            self.open_tags.append(tag)
        for name, value in attributes:
            assert not name.startswith("on") and name not in ("src", "style")
            assert name != "href" or value == "data:," or value[0] == "#"
            assert name not in ("d", "x", "y") or not re.search("nan|inf", value), value

    def handle_endtag(self, tag):
        assert self.open_tags.pop() == tag

    def handle_data(self, data):
        self.text += data

    def figures(self, section):
        pattern = r"<figcaption>(.*?)(?: <small.*?>(.*?)</small>)?</figcaption>\n(<svg.*?</svg>)"
        found = re.findall(pattern, self.sections[section], re.S)
        return [(html.unescape(title), remark, svg) for title, remark, svg in found]

    def plot(self, section, title):
        return next(Plot(svg) for name, _, svg in self.figures(section) if name == title)


def report(mcmcc, draws, *options, status=None):
    found = mcmcc.json("report", draws, *options, status=status)
    return Page(mcmcc.folder / found["path"]), found


def fit(mcmcc, model, rows, *options, command="fit"):
    files = mcmcc.write("m.model", model), mcmcc.write("d.csv", "\n".join(map(str, rows)) + "\n")
    mcmcc(command, *files, "--seed", 1, "--out", "m.fit", *options, status=None)


def fit_example(mcmcc, root, name, *options, command="fit"):
    files = [root / f"models/{name}/{name}.{ending}" for ending in ("model", "csv")]
    mcmcc(command, *files, "--seed", 1, *options, status=None)


def write_funnel(mcmcc, random):
    scale = np.exp(random.normal(0, 1.5, size=(4, 1000)))
    noise = {f"other.{k}": random.normal(size=scale.shape) for k in range(1, 6)}
    columns = {"tau": scale, "theta": scale * random.normal(size=scale.shape)} | noise
    write_chains(mcmcc, columns | {"divergent__": 1.0 * (scale < 0.03)})
    return int((scale < 0.03).sum())


def write_hostile(mcmcc):
    quoted = ['"{}"'.format(label.replace('"', '""')) for label in HOSTILE]
    model = """// </pre><script>alert(2)</script>
        data { factor g; column real y; }
        priors { a[g] ~ normal(0, 1); } likelihood { y ~ normal(a[g], 1); }"""
    fit(mcmcc, model, ["g,y", *(f"{label},{i}" for i, label in enumerate(quoted))])
    edges = [f"{a},{b}" for a, b in zip(quoted, quoted[1:] + quoted[:1], strict=True)]
    mcmcc.write("<b>.csv", "from,to\n" + "\n".join(edges) + "\n")
    mcmcc("markov", "<b>.csv", "--edges", "--report", "markov.html")
    (mcmcc.folder / "m.fit").rename(mcmcc.folder / "<i>.fit")
    mcmcc("report", "<i>.fit", "--out", "hostile.html")
    mcmcc("fit", "m.model", "d.csv", "--seed", 2)
    mcmcc("compare", "<i>.fit", "m.fit", "--report", "compare.html", status=None)
    return [mcmcc.folder / f"{name}.html" for name in ("hostile", "markov", "compare")]


@pytest.fixture
def random():
    return np.random.default_rng(1)


def test_a_fit_has_every_section_and_its_page_is_never_replaced(mcmcc, root):
    fit_example(mcmcc, root, "clinics")
    page, found = report(mcmcc, "clinics.fit", status=0)
    assert set(page.sections) == SECTIONS and found["trusted"] and not found["failed_checks"]
    assert set(found["left_out"]) == {"trends", "series"}
    assert found["path"] == "clinics.html" and found["verdict"] in page.text
    assert (root / "models/clinics/clinics.model").read_text() in page.text
    assert str(mcmcc.folder) not in page.markup and str(root) not in page.markup
    assert "Rowan" in page.sections["forests"]
    again, found = report(mcmcc, "clinics.fit")
    assert found["path"] == "clinics-2.html" and again.markup == page.markup
    assert "exists" in mcmcc("report", "clinics.fit", "--out", "clinics.html", status=1).stderr

    few, _ = report(mcmcc, "clinics.fit", "--keep", "sigma,spread")
    assert [title for title, *_ in few.figures("traces")] == ["spread", "sigma"]
    assert "did you mean 'sigma'" in mcmcc("report", "clinics.fit", "--keep=sigam", status=1).stderr


def test_draws_without_a_model_say_what_is_left_out(mcmcc, root):
    fit_example(mcmcc, root, "clinics")
    levels = np.array([mcmcc.draws("clinics.fit")[f"level.{k}"] for k in (1, 2)])
    posterior = dataset(
        {"level": (["clinic"], np.moveaxis(levels, 0, 2))}, {"clinic": ["Ash", "Rowan"]}
    )
    save(mcmcc.folder / "clinics.nc", posterior=posterior)
    (mcmcc.folder / "clinics.fit/fit.json").unlink()
    for draws in "clinics.fit", "clinics.nc":
        page, found = report(mcmcc, draws)
        need_model = {"trends", "groups", "residuals", "loo", "predictions", "sensitivity", "model"}
        assert set(found["left_out"]) - {"energy", "series"} == need_model
        assert page.sections["left-out"].count("no model") == 7 and found["sensitivity"] is None
        assert "No prior is drawn" in page.text and page.figures("traces")
    assert "Rowan" in page.sections["forests"]


def test_a_simulation_is_shown_as_the_prior(mcmcc, root):
    fit_example(mcmcc, root, "clinics", "--out", "prior.fit", command="simulate")
    page, found = report(mcmcc, "prior.fit")
    assert "from its prior" in page.sections["predictions"] and "sensitivity" in found["left_out"]
    assert "traces" in found["left_out"] and "log10" in page.sections["predictions"]
    assert "posterior" not in page.sections["densities"]


def test_densities_and_predictions_match_a_conjugate_posterior(mcmcc, random):
    y = random.normal(1, 2, size=8)
    fit(mcmcc, NORMAL % "0, 1", ["y", *y])
    page, _ = report(mcmcc, "m.fit")
    posterior = stats.norm(y.sum() / 12, 3**-0.5)
    plot = page.plot("densities", "mu")
    for name, law in ("solid c0", posterior), ("line c1", stats.norm()):
        x, height = plot.points(name)
        assert np.abs(height - law.pdf(x)).max() < 0.1 * law.pdf(law.mean())
    remarks = {title: remark for title, remark, _ in page.figures("predictions")}
    exact = stats.norm.sf(y.mean(), posterior.mean(), np.sqrt(1 / 3 + 4 / 8))
    assert int(remarks["Mean"].split("%")[0]) == pytest.approx(100 * exact, abs=10)


def test_a_check_flags_counts_that_vary_too_much(mcmcc, random):
    model = "data { column int y; } priors { r ~ gamma(2, 1); } likelihood { y ~ poisson(r); }"
    fit(mcmcc, model, ["y", *random.negative_binomial(1, 0.2, size=200)])
    page, _ = report(mcmcc, "m.fit")
    remarks = {title: remark for title, remark, _ in page.figures("predictions")}
    assert remarks["Standard deviation"] == remarks["Zeros"] == "0% lie higher"
    assert 30 < int(remarks["Mean"].split("%")[0]) < 70


def test_a_factor_is_checked_level_by_level(mcmcc):
    model = """data { factor kind; }
        parameters { simplex[3] p; } likelihood { kind ~ categorical(p); }"""
    fit(mcmcc, model, ["kind", *["ant"] * 30, *["bee"] * 10, *["cow"] * 20])
    plot = report(mcmcc, "m.fit")[0].plot("predictions", "Levels")
    assert [text.text for text in plot.svg.iter("text")][:3] == ["ant", "bee", "cow"]
    plot.ticks = plot.ticks[0], [(0, 0), (1, 1)]
    assert plot.points("dots c6")[0] == pytest.approx([30, 10, 20], abs=0.1)
    exact = stats.betabinom(60, 31, 32).ppf([0.05, 0.95])
    assert plot.points("thick c4")[0] == pytest.approx(exact, abs=2)


def test_censored_outcomes_are_checked_by_kaplan_and_meier(mcmcc, random):
    lives, limits = random.exponential(size=(2, 60))
    seen, is_cut = np.minimum(lives, limits), lives > limits
    model = """data { column real t; column int cut; } priors { r ~ gamma(2, 1); }
        likelihood { t ~ right_censored(exponential(r), cut); }"""
    fit(mcmcc, model, ["t,cut", *(f"{t},{int(c)}" for t, c in zip(seen, is_cut, strict=True))])
    x, share = report(mcmcc, "m.fit")[0].plot("predictions", "Survival").points("solid c6")
    exact = stats.ecdf(stats.CensoredData.right_censored(seen, is_cut)).sf
    assert np.all(share > exact.evaluate(x + 0.005) - 0.003)
    assert np.all(share < exact.evaluate(x - 0.005) + 0.003)


@pytest.mark.parametrize(
    ("mean", "sd", "diagnosis"), [(0, 20, None), (-3, 0.7, "conflict"), (1, 0.1, "weak_likelihood")]
)
def test_power_scaling_matches_arviz_and_the_closed_form(mcmcc, random, mean, sd, diagnosis):
    y = random.normal(1, 2, size=8)
    fit(mcmcc, NORMAL % f"{mean}, {sd}", ["y", *y])
    page, found = report(mcmcc, "m.fit")
    mu = np.array(mcmcc.draws("m.fit")["mu"])
    data = from_groups(
        posterior={"mu": mu},
        log_prior={"mu": stats.norm.logpdf(mu, mean, sd)},
        log_likelihood={"y": stats.norm.logpdf(y, mu[..., None], 2)},
    )
    for component in "prior", "likelihood":
        theirs = sensitivity(data, component)["mu"]
        assert found["sensitivity"]["mu"][component] == pytest.approx(
            theirs, rel=SENSITIVITY_TOLERANCE, abs=1e-6
        )
    assert found["sensitivity"]["mu"]["diagnosis"] == diagnosis

    plot = page.plot("sensitivity", "mu")
    plot.ticks = [(place, np.log(power)) for place, power in plot.ticks[0]], plot.ticks[1]
    log_powers, means = plot.points("line c1")
    precision = np.exp(log_powers) / sd**2
    exact = (precision * mean + y.sum() / 4) / (precision + 2)
    assert len(means) >= 3 and np.abs(means - exact).max() < 0.2 * mu.std()


def test_only_the_top_of_a_hierarchy_is_scaled(mcmcc, root):
    fit_example(mcmcc, root, "clinics")
    found = report(mcmcc, "clinics.fit")[1]["sensitivity"]
    draws = {name: np.array(values) for name, values in mcmcc.draws("clinics.fit").items()}
    squares = (draws["typical"] - 3) ** 2 + 4 * draws["spread"] ** 2
    log_prior = -(squares + 4 * draws["walk_in_effect"] ** 2) / 2 - draws["sigma"]
    data = from_groups(
        posterior={name: draws[name] for name in found}, log_prior={"top": log_prior}
    )
    theirs = sensitivity(data, "prior")
    assert {name: found[name]["prior"] for name in found} == pytest.approx(
        theirs, rel=SENSITIVITY_TOLERANCE
    )
    assert len(found) == 16


def test_plots_of_chains_match_their_draws(mcmcc, random):
    draws = autoregression(random, (4, 1000), 0.8)
    draws[2, 500] = 9
    write_chains(mcmcc, {"a": draws, "coin": 1.0 * (random.random((4, 1000)) < 0.3)})
    page, _ = report(mcmcc, "draws")
    x, y = page.plot("traces", "a").points("trace c2")
    assert (x[y.argmax()], y.max()) == (pytest.approx(501, abs=2), pytest.approx(9, abs=0.05))
    x, y = page.plot("running-means", "a").points("line c1")
    assert y[-1] == pytest.approx(draws[1].mean(), abs=0.005) and x[-1] > 997
    lags, y = page.plot("autocorrelation", "a").points("line c0")
    centred = draws[0] - draws[0].mean()
    correlations = np.correlate(centred, centred, "full")[999:] / (centred @ centred)
    assert y == pytest.approx(correlations[lags.round().astype(int)], abs=0.03)
    bars = re.findall(r"([\d.]+)V([\d.]+)H", page.plot("ranks", "coin").paths("area bars c0")[0])
    heights = [float(foot) - float(top) for foot, top in bars]
    assert len(heights) == 20 and max(heights) < 1.3 * min(heights)


def test_pairs_lead_with_the_funnel_and_mark_its_divergences(mcmcc, random):
    divergences = write_funnel(mcmcc, random)
    page, _ = report(mcmcc, "draws", status=3)
    title, remark, svg = page.figures("pairs")[0]
    assert title == "tau and theta" and "log scale" in remark
    assert Plot(svg).paths("crosses c5")[0].count("M") == divergences > 0


def test_ten_thousand_parameters_show_the_worst_first(mcmcc, random):
    columns = {f"v{k // 800}.{k % 800 + 1}": random.normal(size=(2, 20)) for k in range(10000)}
    columns["v7.77"][0] += 50
    write_chains(mcmcc, columns | {"alone": random.normal(size=(2, 20))})
    page, _ = report(mcmcc, "draws", status=3)
    worst = max(
        mcmcc.json("summary", "draws", status=3)["variables"].values(), key=lambda v: v["r_hat"]
    )
    assert page.figures("traces")[0][0] == worst["label"]
    assert "Showing 12 of 10,001 values" in page.text and "4 more variables" in page.text
    assert "alone" in page.sections["summary"]


def test_many_chains_and_long_labels_keep_the_page_small(mcmcc, random):
    columns = {
        f"{'&' * 3000}{k}.{j}": random.normal(size=(12, 250)) for k in range(2) for j in range(1, 9)
    }
    for values in columns.values():
        values[10] += 3
    write_chains(mcmcc, columns | {"divergent__": np.ones((12, 250))})
    page, _ = report(mcmcc, "draws")
    assert "8 of 12 chains" in page.text and "chain 11" in page.text


@pytest.mark.parametrize("shape", [(1, 1), (1, 2), (2, 5), (3, 150)])
def test_awkward_draws_give_a_sound_page(mcmcc, random, shape):
    noise = random.normal(size=shape)
    columns = {
        "v.1": noise * 1e307,
        "v.2": noise * 1e-310,
        "v.3": 1e9 + noise * 1e-5,
        "v.4": np.where(noise > 0, np.inf, noise),
        "v.5": np.ones(shape),
        "heavy": np.exp(40 * noise),
        "rare": 1.0 * (noise > 2.4),
        "large": np.round(noise * 1e14),
        "edge": np.sign(noise) * 1.7e308,
        "energy__": noise * 1e200,
        "n_leapfrog__": noise * np.nan,
    }
    write_chains(mcmcc, columns)
    page, _ = report(mcmcc, "draws", status=3)
    assert "heavy" in page.sections["summary"]
    assert not re.search(r">-?(nan|inf)", page.markup)
    if shape[1] > 2:
        mcmcc("compare", "draws", "draws", "--report", "both.html", status=None)
        assert Page(mcmcc.folder / "both.html").figures("posteriors")


def test_labels_stay_text(mcmcc):
    fitted, markov, compared = map(Page, write_hostile(mcmcc))
    assert all(f"a[{label}]" in page.text for label in HOSTILE for page in (fitted, compared))
    assert all(label in markov.text for label in HOSTILE)
    assert "</pre><script>alert(2)" in fitted.text and "<b>.csv" in markov.text


def test_compare_overlays_both_posteriors(mcmcc, random):
    write_chains(mcmcc, {name: random.normal(size=(4, 1000)) for name in "ab"})
    (mcmcc.folder / "draws").rename(mcmcc.folder / "first")
    write_chains(mcmcc, {"a": random.normal(size=(4, 1000)), "b": random.normal(2, 1, (4, 1000))})
    mcmcc("compare", "first", "draws", "--report", "c.html", status=3)
    page = Page(mcmcc.folder / "c.html")
    assert [figure[:2] for figure in page.figures("posteriors")] == [("b", "differs"), ("a", "")]
    for name, mean in ("line c0", 0), ("line c1", 2):
        x, height = page.plot("posteriors", "b").points(name)
        assert height == pytest.approx(stats.norm.pdf(x, mean), abs=0.04)


def test_compare_takes_labels_from_the_side_that_has_them(mcmcc, root):
    signups = root / "models/signups/signups"
    mcmcc("fit", f"{signups}.model", f"{signups}.csv", "--seed", 1)
    (mcmcc.folder / "bare").mkdir()
    for chain in (mcmcc.folder / "signups.fit").glob("chain-*.csv"):
        mcmcc.write(f"bare/{chain.name}", chain.read_text())
    mcmcc("compare", "bare", "signups.fit", "--report", "c.html")
    assert "rate[Short]" in [x[0] for x in Page(mcmcc.folder / "c.html").figures("posteriors")]


def test_markov_plots_the_exact_distance(mcmcc):
    mcmcc.write("p.csv", "0.95,0.05\n0.15,0.85\n")
    mcmcc("markov", "p.csv", "--report", "p.html")
    page = Page(mcmcc.folder / "p.html")
    for name, first in ("line c0", 0.75), ("line c1", 0.25):
        steps, distance = page.plot("distance", "Distance").points(name)
        assert distance == pytest.approx(first * 0.8 ** steps.round(), abs=0.002)
    assert len(page.plot("graph", "Moves").paths("arc")) == 4
    assert not mcmcc("markov", "p.csv", "--report", "p.html", status=1).stdout
    mcmcc("markov", "p.csv", "--report", "x", "--out", "x", status=2)

    mcmcc.write("p.csv", "1,0,0\n0.5,0,0.5\n0,0,1\n")
    mcmcc("markov", "p.csv", "--report", "p.html", "--force")
    assert "each closed class" in Page(mcmcc.folder / "p.html").sections["left-out"]

    mcmcc.write("ring.csv", "".join(f"n{i},n{(i + 1) % 1500}\n" for i in range(1500)))
    mcmcc("markov", "ring.csv", "--edges", "--directed", "--damping=0.5", "--report", "ring.html")
    steps, distance = (
        Page(mcmcc.folder / "ring.html").plot("distance", "Distance").points("line c1")
    )
    assert distance == pytest.approx(0.5 ** steps.round(), abs=0.003)


@pytest.mark.once
@pytest.mark.skipif(not shutil.which("chromium"), reason="conda-forge has no Chromium")
def test_pages_load_in_chromium_with_no_error_or_request(mcmcc, root, random):
    pages = write_hostile(mcmcc)
    write_funnel(mcmcc, random)
    for name in "clinics", "outage":
        fit_example(mcmcc, root, name)
    for draws in "clinics.fit", "outage.fit", "draws":
        pages.append(mcmcc.folder / report(mcmcc, draws)[1]["path"])
    clinics = [root / "models/clinics" / name for name in ("clinics.model", "clinics.csv")]
    mcmcc("calibrate", *clinics, "--fits", 20, "--seed", 1, "--report", "calibration.html")
    effect = "--contrast", "walk_in=0,1", "--average-by", "clinic", "--report", "effect.html"
    mcmcc("predict", "clinics.fit", *effect)
    pages += [mcmcc.folder / "calibration.html", mcmcc.folder / "effect.html"]
    tampered = mcmcc.write(
        "tampered.html",
        pages[0].read_text().replace("<h1>", "<script>document.title = 'ran'</script><h1>"),
    )
    browser = Browser(mcmcc.folder / "profile")
    try:
        for page in pages:
            assert browser.open(page) == ([], []), page
            for width in 1280, 360:
                browser.resize(width)
                assert browser.evaluate("document.documentElement.scrollWidth") <= width, page
                drawn = "[...document.querySelectorAll('figure svg')].map(s => s.getBBox().width)"
                assert min(browser.evaluate(drawn)) > 100
        # This shows that the policy holds, and that the test would hear of a fault.
        assert "Content Security Policy" in str(browser.open(tampered)[0])
        assert browser.evaluate("document.title") != "ran"
    finally:
        browser.close()
