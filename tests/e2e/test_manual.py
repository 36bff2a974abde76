"""The console examples in the manual run, and print what they show apart from the numbers."""

import os
import re
import subprocess

import pytest


def words(output):
    return re.sub(r"[->]?\d[\d,.]*(e[-+]\d+)?|\.\.\.|[▁-█]", "", output).split()


@pytest.mark.parametrize(
    "page",
    [
        "tutorial",
        "commands",
        "verdict",
        "samplers",
        "markov",
        "optimize",
        "gibbs",
        "predict",
        "compare",
        "export",
        "report",
        "groups",
        "gallery",
        "export-pymc",
    ],
)
def test_console_examples(mcmcc, root, page):
    (mcmcc.folder / "models").symlink_to(root / "models")
    path = f"{mcmcc.binary.parent}{os.pathsep}{os.environ['PATH']}"
    blocks = re.findall(r"```console\n(.*?)```", (root / f"docs/{page}.md").read_text(), re.S)
    examples = re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", "".join(blocks), re.M)
    assert examples
    for command, shown in examples:
        done = subprocess.run(
            command,
            shell=True,
            cwd=mcmcc.folder,
            env=mcmcc.environment | {"PATH": path},
            capture_output=True,
            text=True,
            timeout=60,
        )
        expected = 3 if "Not trusted" in shown else 1 if "error:" in shown else 0
        assert done.returncode == expected, command + done.stderr
        printed = iter(words(done.stderr + done.stdout))
        assert all(word in printed for word in words(shown)), command + done.stdout
