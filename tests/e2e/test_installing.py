"""`cmake --install`, the manual page and the completions. tests/packages has the packages."""

import os
import re
import shutil
import subprocess

import pytest
from conftest import BINARY, ROOT

from tests.packages.programs import build_c_example, run


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    folder = tmp_path_factory.mktemp("prefix")
    run("cmake", "--install", BINARY.parent, "--prefix", folder)
    return folder


@pytest.mark.once
def test_the_library_exports_the_header_and_nothing_else(prefix):
    (library,) = prefix.rglob("libmcmcc.so")
    exported = run("nm", "-D", "--defined-only", "--just-symbols", library).split()
    header = (ROOT / "include/mcmcc.h").read_text()
    assert set(exported) == set(re.findall(r"^MC_API [^(]*?(\w+)\(", header, re.M))
    assert not re.search("blas|fortran|stdc|gsl|hdf5|mpi", run("objdump", "-p", library))


@pytest.mark.once
@pytest.mark.parametrize("way", ["pkg-config", "cmake"])
def test_a_c_program_builds_against_the_installed_library(mcmcc, orders, prefix, way):
    program = build_c_example(way, prefix, mcmcc.folder)
    printed = run(program, *orders, env=mcmcc.environment)
    assert printed.splitlines()[:5] == mcmcc("fit", *orders, "--seed", 1).stdout.splitlines()[:5]


@pytest.mark.once
@pytest.mark.skipif(not shutil.which("qemu-x86_64"), reason="conda-forge has no QEMU for x86-64")
def test_the_command_needs_only_baseline_x86_64(mcmcc, orders):
    if run("uname", "-m").strip() != "x86_64":
        pytest.skip("this is another processor")
    if "OPENBLAS_CORETYPE" in os.environ:
        pytest.skip("OPENBLAS_CORETYPE forces kernels that the emulated processor may lack")
    matrices = "parameters { cholesky_factor_corr[3] L; vector[3] x; } model {"
    matrices += "L ~ lkj_corr_cholesky(2); x ~ multi_normal(rep_vector(0, 3), inverse(L * L')); }"
    point = mcmcc.write("point.json", [0.1, -0.2, 0.3, 1, 2, 3])
    for words in [
        ("fit", *orders, "--seed", 1),
        ("logp", mcmcc.write("m.stan", matrices), "--at", point),
    ]:
        here = mcmcc.json(*words)
        there = mcmcc.json(*words, launcher=["qemu-x86_64", "-cpu", "qemu64"])
        if words[0] == "logp":
            assert there["gradient"] == pytest.approx(here["gradient"], rel=1e-12)
            continue
        for name, row in here["variables"].items():
            assert abs(there["variables"][name]["mean"] - row["mean"]) <= 6 * row["mcse_mean"]


def test_every_option_is_in_the_manual_page_and_the_completions(mcmcc):
    commands = re.findall(r"^  ([a-z]+) ", mcmcc("--help").stdout, re.M)
    assert {"fit", "markov"} < set(commands)
    page = mcmcc("manual", "man").stdout.replace("\\-", "-")
    texts = [mcmcc("manual", shell).stdout for shell in ("bash", "zsh", "fish")]
    for command in commands:
        section = page.split(f".SS mcmcc {command} ")[1].split(".SS")[0]
        for option in re.findall(
            r"^ +(?:-\w, )?--([a-z-]+)[= ]", mcmcc(command, "--help").stdout, re.M
        ):
            assert f"\\fB--{option}\\fR" in section
            assert f" --{option}" in texts[0] and f"*--{option}" in texts[1]
            assert f"from {command}' -l {option} " in texts[2]
    assert "name one of" in mcmcc("manual", "tcsh", status=2).stderr


@pytest.mark.once
def test_the_manual_page_is_well_formed(mcmcc):
    page = mcmcc("manual", "man").stdout
    done = subprocess.run(
        ["groff", "-man", "-ww", "-Tascii"], input=page, capture_output=True, text=True
    )
    assert done.stderr == "" and "Seed for the draws" in done.stdout


COMPLETIONS = [
    ("opt", ["optimize"]),
    ("fit --save", ["--save-lp", "--save-warmup"]),
    ("fit --engine ", ["auto", "evaluator", "native"]),
    ("fit --sampler t", ["tempering"]),
    ("fit --blocks ", ["auto", "none"]),
    ("check --totals ", ["keep", "skip"]),
]


@pytest.mark.once
@pytest.mark.parametrize("line, expected", COMPLETIONS)
def test_the_shells_complete(mcmcc, line, expected):
    script = mcmcc.write("mcmcc.bash", mcmcc("manual", "bash").stdout)
    driver = 'source "$0"; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1)); compopt() { :; }; '
    driver += '_mcmcc mcmcc "${@: -1}" "${@: -2:1}"; echo "${COMPREPLY[@]}"'
    assert sorted(run("bash", "-c", driver, script, "mcmcc", *line.split(" ")).split()) == expected

    script = mcmcc.write("mcmcc.fish", mcmcc("manual", "fish").stdout)
    driver = f"source {script}; complete -C 'mcmcc {line}'"
    offered = run(
        "fish", "--no-config", "-c", driver, env=mcmcc.environment | {"HOME": str(mcmcc.folder)}
    )
    assert sorted(row.split("\t")[0] for row in offered.splitlines()) == expected

    run("zsh", "-n", mcmcc.write("_mcmcc", mcmcc("manual", "zsh").stdout))
