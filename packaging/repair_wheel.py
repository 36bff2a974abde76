"""Makes a wheel that was built in a conda environment stand alone.

Usage: repair_wheel.py WHEEL ENVIRONMENT FOLDER

auditwheel copies in the libraries, under names that no other package uses, and checks what they
need of the system. This then adds their licences, from conda's record of each package.
"""

import json
import os
import platform
import re
import subprocess
import sys
import tempfile
from pathlib import Path

# These are inside our own binaries, where auditwheel cannot see them.
BUILT_IN = {"gsl", "libopenblas", "libstdcxx", "rapidjson"}
SOURCES = "Each is conda-forge's build, whose recipe names its source."


def run(*words: str | Path, **variables: str) -> str:
    return subprocess.check_output(words, text=True, env=os.environ | variables)


def unpack(wheel: Path, folder: Path) -> Path:
    run("wheel", "unpack", "--dest", folder, wheel)
    (root,) = folder.iterdir()
    return root


def add_licences(folder: Path, environment: Path, libraries: set[str]) -> None:
    """Takes the names that the bundled libraries have in the environment."""
    folder.mkdir()
    sources, unowned = [], set(libraries)
    for path in sorted(environment.glob("conda-meta/*.json")):
        record = json.loads(path.read_text())
        owned = {name for name in libraries if f"lib/{name}" in record["files"]}
        if not owned and record["name"] not in BUILT_IN:
            continue
        unowned -= owned
        texts = sorted(Path(record["extracted_package_dir"]).glob("info/licenses/**/*"))
        texts += [environment / name for name in record["files"] if "share/licenses/" in name]
        text = b"\n".join(each.read_bytes() for each in texts if each.is_file())
        if not text:
            sys.exit(f"error: conda's package {record['name']} has no text of its licence")
        (folder / f"{record['name']}.txt").write_bytes(text)
        sources.append("{name} {version} {build} ({license})".format_map(record))
    if unowned:
        sys.exit(f"error: no package of {environment} has {', '.join(sorted(unowned))}")
    notice = Path(__file__).with_name("NOTICE.txt.in").read_text()
    notice = notice.replace("@how_to_get_source@", SOURCES)
    (folder / "NOTICE.txt").write_text(notice.replace("@sources@", "\n    ".join(sources)))


def repair(wheel: Path, environment: Path, destination: Path, work: Path) -> None:
    version = wheel.name.split("-")[1]
    # The command and the extension share these, so they go beside libmcmcc.so. See wheel.cmake.
    libraries = f"-{version}.data/data/libexec/mcmcc"
    options = ["--plat", f"manylinux_2_28_{platform.machine()}", "--only-plat", "--strip"]
    options += [f"--lib-sdir={libraries}", "--wheel-dir", str(work)]
    run("auditwheel", "repair", *options, wheel, AUDITWHEEL_LD_LIBRARY_PATH=f"{environment}/lib")
    (repaired,) = work.glob("*.whl")
    before, after = unpack(wheel, work / "before"), unpack(repaired, work / "after")

    # auditwheel drops each search path that leaves the wheel, as the extension's must.
    extension = "mcmcc/_native.abi3.so"
    places = run("patchelf", "--print-rpath", before / extension).strip().split(":")
    own_places = ":".join(place for place in places if place.startswith("$ORIGIN"))
    run("patchelf", "--force-rpath", "--set-rpath", own_places, after / extension)

    bundled = (after / f"mcmcc{libraries}").iterdir()
    renamed = (re.fullmatch(r"(.+)-[0-9a-f]{8}(\..+)", path.name) for path in bundled)
    names = {match[1] + match[2] for match in renamed if match}
    add_licences(after / f"mcmcc-{version}.dist-info/licenses/bundled", environment, names)
    destination.mkdir(exist_ok=True)
    print(run("wheel", "pack", "--dest-dir", destination, after), end="")


if __name__ == "__main__":
    wheel, environment, destination = map(Path, sys.argv[1:])
    with tempfile.TemporaryDirectory() as work:
        repair(wheel, environment, destination, Path(work))
