"""MkDocs hooks: the home page from the README, and the reference from the code."""

import re
from pathlib import Path
from typing import Any

from mkdocs.structure.files import File, Files

import keras_sam
from keras_sam import catalog, settings
from keras_sam.cli.models import spelled

_COMMANDS = """# Commands

::: mkdocs-click
    :module: keras_sam.cli
    :command: commands
    :prog_name: keras-sam
    :depth: 1
    :style: plain
"""
_LINK_OUT_OF_THE_MANUAL = re.compile(
    r"\[([^\]]+)\]\((?:\.\./)+(?:[A-Z]|export|notebooks|bench)[^)]*\)"
)


def on_files(files: Files, config: Any) -> Files:
    readme = (Path(config.docs_dir).parent / "README.md").read_text("utf-8")
    pages = {
        "index.md": re.sub(r"\]\((?!http|#)", "](../", readme).replace("](../docs/", "]("),
        "reference/commands.md": _COMMANDS,
        "reference/settings.md": _settings(),
        "reference/python.md": _python(),
    }
    for path, content in pages.items():
        files.append(File.generated(config, path, content=content))
    return files


def on_page_markdown(markdown: str, **_: Any) -> str:
    return _LINK_OUT_OF_THE_MANUAL.sub(r"\1", markdown)


def _settings() -> str:
    return "\n".join(
        [
            "# Models and settings\n",
            "| Model | What it is |\n|---|---|",
            *(f"| `{name}` | {entry.description} |" for name, entry in catalog.ZOO.items()),
            "\nA setting has one name in `--set`, the estimators and `models.build`. `-` means "
            "that its value follows from the data. `--paper` and `--encoder` change some "
            "defaults; your own values win.\n",
            "| Setting | Default | Meaning |\n|---|---|---|",
            *map(_setting, settings.FIELDS.values()),
        ]
    )


def _setting(field: Any) -> str:
    choices = ", ".join(f"`{each}`" for each in field.metadata.get("choices", ()))
    meaning = field.metadata["meaning"] + (choices and f" ({choices})")
    return f"| `{field.name}` | {spelled(field.default)} | {meaning} |"


def _python() -> str:
    names = []
    for name in keras_sam.__all__:
        inner = getattr(getattr(keras_sam, name), "__all__", None)
        names += [f"{name}.{each}" for each in inner] if inner else [name]
    entries = "\n\n".join(f"::: keras_sam.{name}" for name in names)
    return (
        f"# Python API\n\nThese names are public and stay. All others are private.\n\n{entries}\n"
    )
