"""What users install: the wheel, in an environment that cannot see this checkout."""

import os
import re
import shutil
import subprocess
import sys
import sysconfig
import venv
import zipfile
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    """Built from a copy, since setuptools would also pack what an earlier build left."""
    source = tmp_path_factory.mktemp("source")
    shutil.copytree(ROOT / "keras_sam", source / "keras_sam")
    for name in ("setup.cfg", "pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, source)
    subprocess.run([sys.executable, "-m", "build", "-qwn"], cwd=source, check=True)
    return next(source.glob("dist/*.whl"))


@pytest.fixture(scope="module")
def environment(wheel, tmp_path_factory):
    """It borrows this environment's libraries by path, which leaves its editable install out."""
    folder = tmp_path_factory.mktemp("installed")
    venv.create(folder, symlinks=os.name == "posix")
    paths = sysconfig.get_paths("venv", {"base": folder, "platbase": folder})
    Path(paths["purelib"], "libraries.pth").write_text(sysconfig.get_path("purelib"))
    variables = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    variables["PATH"] = paths["scripts"] + os.pathsep + os.environ["PATH"]
    install = ["python", "-m", "pip", "install", "-qI", "--no-deps", "--no-index", "--no-compile"]
    subprocess.run([*install, wheel], env=variables, cwd=folder, check=True)
    where = ["python", "-c", "import keras_sam; print(keras_sam.__file__)"]
    assert str(folder) in subprocess.check_output(where, env=variables, cwd=folder, text=True)
    return variables


def test_the_wheel_holds_every_file_of_the_package(wheel):
    files = (path for path in (ROOT / "keras_sam").rglob("*") if path.is_file())
    expected = {path.relative_to(ROOT).as_posix() for path in files if path.suffix != ".pyc"}
    packed = {name for name in zipfile.ZipFile(wheel).namelist() if ".dist-info/" not in name}
    assert packed == expected


@pytest.mark.full
def test_the_readme_runs_from_the_wheel(environment, tmp_path):
    readme = (ROOT / "README.md").read_text("utf-8")
    commands, imports = [], ""
    for language, code in re.findall(r"^```(\w*)\n(.*?)^```", readme, re.DOTALL | re.MULTILINE):
        if language == "python":
            commands.append(["python", "-c", imports + code])
            imports += "".join(re.findall(r"^(?:from|import) .*\n", code, re.MULTILINE))
        # `serve` never ends, and the demo takes minutes.
        commands += re.findall(r"^keras-sam (?!serve|demo).*", code.replace("\\\n", ""), re.M)
    for command in commands:
        subprocess.run(
            command, shell=isinstance(command, str), env=environment, cwd=tmp_path, check=True
        )
    outputs = re.findall(r"--out (\S+)", " ".join(c for c in commands if isinstance(c, str)))
    assert len(outputs) >= 2
    assert [name for name in outputs if not (tmp_path / name).exists()] == []
