"""Runs the manual's examples, page by page, in a folder with the files that they name."""

import re
import shlex
from pathlib import Path

import pytest

from keras_sam import catalog, settings
from keras_sam.cli import commands, main
from keras_sam.sample_data import synthetic_tickets

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")), *ROOT.glob("export/*.md")]
SELF_CONTAINED = [  # The README runs from the wheel, in tests/release.
    "docs/command.md",
    "docs/python.md",
]
pytestmark = pytest.mark.filterwarnings("ignore::keras_sam.errors.KerasSamWarning")


def blocks(page):
    return re.findall(r"^```(\w*)\n(.*?)^```", page.read_text("utf-8"), re.DOTALL | re.MULTILINE)


def command_lines(code):
    lines = code.replace("\\\n", " ").splitlines()
    return [shlex.split(line, comments=True)[1:] for line in lines if line.startswith("keras-sam ")]


@pytest.mark.parametrize("page", SELF_CONTAINED)
def test_the_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    synthetic_tickets(200).to_csv("tickets.csv", index=False)
    synthetic_tickets(30, seed=1).to_csv("new.csv", index=False)
    names = {}
    for language, code in blocks(ROOT / page):
        if language == "python":
            exec(code, names)
        for arguments in command_lines(code):
            main(arguments)
            if "--out" in arguments:
                assert Path(arguments[arguments.index("--out") + 1]).exists()
    assert len(list(tmp_path.iterdir())) > 2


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


def test_every_model_and_setting_is_documented():
    page = (ROOT / "docs/models.md").read_text("utf-8")
    assert [name for name in (*catalog.ZOO, *settings.FIELDS) if f"`{name}`" not in page] == []
