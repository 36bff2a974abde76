"""The manual's links lead somewhere, it names every command and option, and its console examples
run and print what they show apart from the numbers."""

import os
import re
import subprocess

import pytest
from conftest import ROOT

PAGES = sorted((ROOT / "docs").rglob("*.md"))


def words(output):
    return re.sub(r"[->]?\d[\d,.]*(e[-+]\d+)?|\.\.\.|[▁-█]", "", output).split()


def prose(page):
    return re.sub(r"```.*?```", "", page.read_text(), flags=re.S)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.M)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", [*sorted(ROOT.glob("*.md")), *PAGES], ids=lambda page: page.stem)
def test_links(page):
    for link in re.findall(r"\]\((?!https?:)([^)]+)\)", re.sub(r"`[^`]*`", "", prose(page))):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        assert target.exists(), link
        assert not anchor or anchor in anchors(target), link


def test_the_index_lists_every_page():
    index = ROOT / "docs/README.md"
    listed = {index.parent / path for path in re.findall(r"\]\(([^)]+)\)", index.read_text())}
    assert set(PAGES) - listed == {index}


def test_every_command_and_option_is_named(mcmcc):
    manual = "".join(page.read_text() for page in PAGES)
    commands = re.findall(r"^  (\w+) ", mcmcc("--help").stdout, re.M)
    assert "fit" in commands
    for command in commands:
        assert f"| `mcmcc {command} " in (ROOT / "docs/reference/commands.md").read_text()
        for option in re.findall(r"^ +(--[\w-]+)", mcmcc(command, "--help").stdout, re.M):
            assert re.search(rf"{option}(?![\w-])", manual), f"{command} {option}"


def test_messages_name_only_options_that_exist(mcmcc):
    options = set(re.findall(r"--[a-z-]+", mcmcc("manual", "bash").stdout))
    for folder in ("interfaces", "compiler", "runtime"):
        for path in (ROOT / folder).rglob("*.c"):
            if path.parent.name == "cmdstan":  # Its tools take Stan's options.
                continue
            strings = " ".join(re.findall(r'"(?:[^"\\\n]|\\.)*"', path.read_text("utf-8")))
            assert set(re.findall(r'(?<=[ "])--[a-z][a-z-]+', strings)) <= options, path


@pytest.mark.parametrize(
    "page", [x for x in PAGES if "```console" in x.read_text()], ids=lambda page: page.stem
)
def test_console_examples(mcmcc, root, page):
    (mcmcc.folder / "models").symlink_to(root / "models")
    path = f"{mcmcc.binary.parent}{os.pathsep}{os.environ['PATH']}"
    blocks = re.findall(r"```console\n(.*?)```", page.read_text(), re.S)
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
