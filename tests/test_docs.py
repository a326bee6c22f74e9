"""Runs each guide's examples in an empty folder, and checks every page's links and flags."""

import re
import shlex
from pathlib import Path

import pytest

from keras_sam.cli import commands, main

ROOT = Path(__file__).parent.parent
GUIDES = sorted(ROOT.glob("docs/guides/*.md"))  # The README runs from the wheel, in tests/release.
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md")), *ROOT.glob("*[ts]/README.md")]
pytestmark = pytest.mark.filterwarnings("ignore::keras_sam.errors.KerasSamWarning")


def blocks(page):
    return re.findall(r"^```(\w*)\n(.*?)^```", page.read_text("utf-8"), re.DOTALL | re.MULTILINE)


def command_lines(code):
    lines = code.replace("\\\n", " ").splitlines()
    return [shlex.split(line, comments=True)[1:] for line in lines if line.startswith("keras-sam ")]


@pytest.mark.parametrize(
    "page",
    [pytest.param(page, marks=[pytest.mark.full] * ("router" in page.stem)) for page in GUIDES],
    ids=lambda page: page.stem,
)
def test_the_guide_runs(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {}
    for language, code in blocks(page):
        if language == "python":
            exec(code, names)
        for arguments in command_lines(code):
            if arguments[0] == "serve":  # It never ends; tests/serving starts it.
                continue
            main(arguments)
            if "--out" in arguments:
                assert Path(arguments[arguments.index("--out") + 1]).exists()
    assert list(tmp_path.iterdir())


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere_and_commands_use_real_flags(page):
    for target in re.findall(r'[^"]\]\((?!http|#)([^)#]+)', page.read_text("utf-8")):
        assert (page.parent / target).exists(), target
    for language, code in blocks(page):
        if language == "python":
            compile(code, page.name, "exec")
        for name, *arguments in command_lines(code):
            flags = {
                flag for parameter in commands.commands[name].params for flag in parameter.opts
            }
            assert {each for each in arguments if each.startswith("--")} <= flags
