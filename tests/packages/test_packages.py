"""Installs what scripts/package has built, and uses it outside the checkout."""

import os
import platform
import re
import shutil
import sys
import zipfile
from pathlib import Path

import pytest

from tests.packages.programs import ROOT, build_c_example, run

SCRIPT = """
import csv, mcmcc, sys
rows = list(csv.DictReader(open(sys.argv[2])))
fit = mcmcc.fit(sys.argv[1], {name: [float(row[name]) for row in rows] for name in rows[0]}, seed=1)
fit.export("python.nc", to="netcdf")
print(mcmcc.open_fit("python.nc"))
print(*{line.split()[-1] for line in open("/proc/self/maps") if "/lib" in line}, sep="\\n")
"""

# Another package's json-c is loaded for all to see, before or after ours.
BESIDE_JSON_C = """
import ctypes, sys
if sys.argv[3] == "after":
    import mcmcc
theirs = ctypes.CDLL("libjson-c.so.5", ctypes.RTLD_GLOBAL)
theirs.json_tokener_parse.restype = ctypes.c_void_p
assert theirs.json_object_array_length(ctypes.c_void_p(theirs.json_tokener_parse(b"[1, 2]"))) == 2
"""
CONDA = Path(os.environ.get("MCMCC_WHEEL_ENVIRONMENT", ROOT / "build-systems/conda-gcc"))


def only(pattern):
    (path,) = (ROOT / "dist").glob(pattern)
    return path


def example(prefix):
    return [
        prefix / "share/doc/mcmcc/models/orders" / name for name in ("orders.model", "orders.csv")
    ]


def check_cmdstan_folder(command, folder, bare):
    """Its tools are linked in another way in a wheel, and a model's library must find libmcmcc."""
    (folder / "x.stan").write_text("parameters { real x; } model { x ~ normal(7, 1); }")
    run(command, "cmdstan", "cmdstan", **bare)
    run(shutil.which("make"), "-C", "cmdstan", folder / "x", folder / "x_model.so", **bare)
    assert "terminated normally" in run(folder / "x", "optimize", **bare)
    opens = "import ctypes; assert ctypes.CDLL('./x_model.so').bs_model_construct(None, 1, None)"
    run(sys.executable, "-c", opens, **bare)


def check_command(prefix, folder):
    """Nothing else is on the path, so there is no C compiler."""
    bare = {"cwd": folder, "env": {"HOME": str(folder), "PATH": str(folder / "nowhere")}}
    command = prefix / "bin/mcmcc"
    assert "per_100" in run(command, "fit", *example(prefix), "--seed", 1, **bare)
    run(command, "export", "orders.fit", "--to", "netcdf", "--out", "command.nc", **bare)
    assert "per_100" in run(command, "summary", "command.nc", **bare)
    check_cmdstan_folder(command, folder, bare)
    assert (prefix / "share/bash-completion/completions/mcmcc").exists()
    assert list(prefix.glob("share/man/man1/mcmcc.1*"))
    return bare


def install(requirement, folder, python=sys.executable):
    prefix = folder / "environment"
    run(python, "-m", "venv", prefix)
    run(prefix / "bin/pip", "install", "-q", requirement, cwd=folder)
    return prefix


def check_environment(prefix, folder):
    """Returns the libraries that a fit from Python has loaded."""
    bare = check_command(prefix, folder)
    printed = run(prefix / "bin/python", "-c", SCRIPT, *example(prefix), **bare)
    assert "per_100" in printed
    return [Path(line) for line in printed.splitlines() if line.startswith("/")]


def test_the_debian_package(tmp_path):
    as_root = [] if os.geteuid() == 0 else ["sudo"]
    assert not shutil.which("mcmcc"), "this test would remove the mcmcc that is installed"
    package = only("mcmcc_*.deb")
    depends = run("dpkg-deb", "--field", package, "Depends")
    assert "libsleef" in depends and "mpi" not in depends
    modules = list(package.parent.glob("mcmcc-mpi_*.deb"))
    run(*as_root, "dpkg", "--install", package, *modules)
    try:
        bare = check_command(Path("/usr"), tmp_path)
        for way in ("pkg-config", "cmake"):
            program = build_c_example(way, None, tmp_path / way)
            assert "per_100" in run(program, *example(Path("/usr")), **bare)
        if modules:
            ranks = ["mpirun", "--allow-run-as-root", "--oversubscribe", "-n", 2]
            fit = ["mcmcc", "fit", *example(Path("/usr")), "--seed", 1]
            assert run(*ranks, *fit, cwd=tmp_path).count("per_100") == 1
    finally:
        run(*as_root, "dpkg", "--purge", "mcmcc-mpi", "mcmcc")
    assert not shutil.which("mcmcc")


def test_auditwheel_passes_the_wheel():
    wheel = only(f"mcmcc-*-manylinux_2_28_{platform.machine()}.whl")
    shown = " ".join(run(sys.executable, "-m", "auditwheel", "show", wheel).split())
    (minor,) = re.findall(r'consistent with the following platform tag: "manylinux_2_(\d+)', shown)
    assert int(minor) <= 28


def test_the_wheel(tmp_path):
    prefix = install(only("mcmcc-*.whl"), tmp_path)
    loaded = check_environment(prefix, tmp_path)
    ours = [path for path in loaded if re.match("lib(mcmcc|sleef|json-c|xxhash)", path.name)]
    assert len(ours) == 4 and all(path.is_relative_to(prefix) for path in ours)

    libraries = {path.name for path in prefix.glob("libexec/mcmcc/lib*")}
    assert {name for name in libraries if not re.search(r"-[0-9a-f]{8}\.so", name)} == {
        "libmcmcc.so"
    }
    programs = [
        prefix / "bin/mcmcc",
        *prefix.glob("libexec/mcmcc/*"),
        *prefix.rglob("_native.abi3.so"),
    ]
    needed = {Path(path) for path in re.findall(r"=> (\S+)", run("ldd", *programs))}
    outside = {path.name.split(".")[0] for path in needed if not path.is_relative_to(prefix)}
    assert outside <= {"libc", "libm", "libdl", "libpthread", "librt", "libz", "libgcc_s"}
    run(prefix / "bin/pip", "uninstall", "-y", "mcmcc")
    assert not list(prefix.rglob("libmcmcc*"))


def test_the_wheel_beside_condas_json_c(tmp_path):
    """Conda's Python finds a library in its own environment by the bare name."""
    prefix = install(only("mcmcc-*.whl"), tmp_path, python=CONDA / "bin/python")
    for order in "before", "after":
        folder = tmp_path / order
        folder.mkdir()
        words = ["-c", BESIDE_JSON_C + SCRIPT, *example(prefix), order]
        printed = run(prefix / "bin/python", *words, cwd=folder, env={"HOME": str(folder)})
        assert "per_100" in printed
        places = {Path(path).parent for path in re.findall(r"^/.*libjson-c.*", printed, re.M)}
        assert places == {CONDA / "lib", prefix / "libexec/mcmcc"}


def test_no_library_of_the_wheel_was_built_for_newer_processors():
    assert not list(CONDA.glob("conda-meta/_x86_64-microarch-level-[2-9]*"))


def test_the_wheel_in_a_target_folder(tmp_path):
    target = tmp_path / "target"
    run(
        sys.executable, "-m", "pip", "install", "--no-deps", "--target", target, only("mcmcc-*.whl")
    )
    check_command(target, tmp_path)
    run(sys.executable, "-c", "import mcmcc", cwd=target)


@pytest.mark.parametrize(
    "name",
    [
        "gsl",
        "libopenblas",
        "sundials",
        "libamd",
        "libldl",
        "sleef",
        "json-c",
        "xxhash",
        "popt",
        "hdf5",
        "rapidjson",
        "libstdcxx",
    ],
)
def test_the_wheel_carries_the_licence(name):
    with zipfile.ZipFile(only("mcmcc-*.whl")) as wheel:
        (path,) = [each for each in wheel.namelist() if each.endswith(f"bundled/{name}.txt")]
        assert b"opyright" in wheel.read(path)


def test_pip_builds_from_a_git_url(tmp_path):
    """This is the last commit, and not the working tree."""
    check_environment(install(f"git+{ROOT.as_uri()}", tmp_path), tmp_path)
