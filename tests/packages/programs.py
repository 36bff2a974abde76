"""Running tools, and building the manual's C program against an installed library."""

import os
import shutil
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]


def run(*words, timeout=900, **options):
    done = subprocess.run(
        [str(word) for word in words], capture_output=True, text=True, timeout=timeout, **options
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def build_c_example(way, prefix, folder):
    """With a prefix of None, the tools must find the library by themselves."""
    source = shutil.copytree(ROOT / "docs/examples", folder / "source")
    assert len((source / "fit_from_c.c").read_text().splitlines()) < 30
    if way == "cmake":
        run(
            "cmake",
            "-S",
            source,
            "-B",
            folder,
            "-G",
            "Ninja",
            f"-DCMAKE_PREFIX_PATH={prefix or ''}",
        )
        run("cmake", "--build", folder)
        return folder / "fit_from_c"
    flags, environment = [], dict(os.environ)
    if prefix:
        (description,) = prefix.rglob("mcmcc.pc")
        environment["PKG_CONFIG_PATH"] = str(description.parent)
        flags = [f"-Wl,-rpath,{description.parents[1]}"]
    flags += run("pkg-config", "--cflags", "--libs", "mcmcc", env=environment).split()
    run("cc", source / "fit_from_c.c", *flags, "-o", folder / "fit_from_c")
    return folder / "fit_from_c"
