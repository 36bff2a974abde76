"""The limits of docs/reference/limits.md, from both sides, in 1 GB of memory and a small stack."""

import resource

import pytest

from bench.limits import CAP_BYTES, GROWTHS, LIMITS


def confine(mcmcc, cap=CAP_BYTES):
    """A sanitizer reserves terabytes of address space, so its build gets no cap."""
    is_sanitized = b"__asan_init" in mcmcc.binary.read_bytes()

    def set_limits():
        resource.setrlimit(resource.RLIMIT_STACK, (256 << 10, 256 << 10))
        if not is_sanitized:
            resource.setrlimit(resource.RLIMIT_AS, (cap, cap))

    return set_limits


@pytest.mark.parametrize(
    "limit",
    [pytest.param(x, id=x.name, marks=[pytest.mark.once] * x.needs_cap) for x in LIMITS],
)
def test_a_limit_from_both_sides(mcmcc, limit):
    options = {"preexec_fn": confine(mcmcc), "status": None}
    if limit.inside is not None:
        done = mcmcc(*limit.make(mcmcc.folder, limit.inside), **options)
        assert done.returncode in (0, 3), done.stderr
    done = mcmcc(*limit.make(mcmcc.folder, limit.outside), **options)
    assert done.returncode in (1, 2)
    assert limit.message in done.stderr


@pytest.mark.once
@pytest.mark.parametrize("name", [name for name in GROWTHS if "outage" not in name])
def test_a_large_input_fits_under_the_cap(mcmcc, name):
    growth = GROWTHS[name]
    for words in filter(None, [growth.make(mcmcc.folder, growth.size), growth.then]):
        done = mcmcc(*words, preexec_fn=confine(mcmcc), status=None)
        assert done.returncode in (0, 3), done.stderr


@pytest.mark.once
@pytest.mark.parametrize("megabytes", [48, 100, 200, 300])
def test_linear_algebra_neither_hangs_nor_exits_when_memory_is_short(mcmcc, megabytes):
    text = """parameters { matrix[40, 40] a; } model { to_vector(a) ~ normal(0, 1);
        target += 1e-3 * log_determinant(a * a' + identity_matrix(40)); }"""
    words = ["fit", mcmcc.write("m.stan", text), "--draws", 4, "--warmup", 4, "--max-depth", 2]
    done = mcmcc(*words, "--threads", 4, preexec_fn=confine(mcmcc, megabytes << 20), status=None)
    assert done.returncode == 3 or (done.returncode == 1 and "memory" in done.stderr), done.stderr


@pytest.mark.once
def test_a_likelihood_too_large_to_hold(mcmcc):
    """Its 4,000 draws of 3,500 rows are more than a quarter of 400 MB."""
    model = "data { column real y; } priors { m ~ normal(0, 1); } likelihood { y ~ normal(m, 1); }"
    table = "id,y\n" + "".join(f"{i},{i * 37 % 101 / 50 if i % 9 else ''}\n" for i in range(3500))
    mcmcc("fit", mcmcc.write("m.model", model), mcmcc.write("d.csv", table), "--seed", 1)
    short = {"preexec_fn": confine(mcmcc, 400 << 20)}
    assert mcmcc.json("loo", "m.fit", **short) == mcmcc.json("loo", "m.fit")
    done = mcmcc("export", "m.fit", "--to", "netcdf", "--rows", "all", **short)
    assert "It has posterior, sample_stats, log_prior, observed_data." in done.stdout
    for group in ["log_likelihood", "posterior_predictive"]:
        assert f"there is no {group} group: it would take 0.1 GB" in done.stderr
    assert mcmcc.json("compare", "m.fit", "m.nc")["z_largest"] == 0
