"""setup.cfg names every library that the package imports."""

import ast
import configparser
import re
import sys
from importlib import metadata
from pathlib import Path

from packaging.utils import canonicalize_name

ROOT = Path(__file__).parents[2]


def imported_modules(path):
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name.partition(".")[0] for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and not node.level:
            yield node.module.partition(".")[0]


def test_every_imported_library_is_declared():
    setup = configparser.ConfigParser()
    setup.read(ROOT / "setup.cfg")
    extras = [lines for name, lines in setup["options.extras_require"].items() if name != "dev"]
    lines = "\n".join([setup["options"]["install_requires"], *extras])
    declared = set(map(canonicalize_name, re.findall(r"^[\w-]+", lines, re.MULTILINE)))
    files = list((ROOT / "keras_sam").rglob("*.py"))
    # A TFLite folder's scripts import each other by their bare names.
    known = {"keras_sam", *sys.stdlib_module_names, *(path.stem for path in files)}
    modules = {module for path in files for module in imported_modules(path)} - known
    owners = metadata.packages_distributions()
    missing = [m for m in modules if not declared & set(map(canonicalize_name, owners.get(m, [m])))]
    assert missing == []
