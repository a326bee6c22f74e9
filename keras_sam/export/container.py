"""A folder from which Docker, or just Python, serves a model without TensorFlow."""

import copy
import json
import shlex
import shutil
import subprocess
import sys
from importlib import metadata
from pathlib import Path
from urllib.parse import quote

import jinja2
import numpy as np
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

import keras_sam
from keras_sam.errors import KerasSamError
from keras_sam.export.checks import Report, check_close, failure
from keras_sam.export.names import FROM_STRINGS, input_names
from keras_sam.files import atomic_folder
from keras_sam.runtime.folder import write_folder
from keras_sam.runtime.learnt import STOCK_ROWS
from keras_sam.runtime.numpy_network import NumpyNetwork
from keras_sam.runtime.predictor import Predictor
from keras_sam.serving.signatures import signatures

_LIBRARIES = ["numpy", "scipy", "pandas", "pyarrow", "h5py", "threadpoolctl", "jinja2", "click"]
_LIBRARIES += ["starlette", "uvicorn", "httptools", "orjson", "babel", "tzdata", "tqdm"]
_NEEDS_KERAS = ["layers", "members", "models", "training", "optimizers.py"]
_LISTING, _HEAD = ".exported-files", "Written by keras-sam export --format container"
_TEXTS = ["", "Thanks, it works well!", "It is late again.\nCafé &amp; 茶 😀", "why " * 3000]
_CHECK = """
import json, sys
blocked, columns = json.load(sys.stdin)
sys.modules.update(dict.fromkeys(set(blocked) - set(sys.modules)))
import numpy as np, pathlib, keras_sam.cli
from keras_sam.serving import page, server
versions = server.Versions(pathlib.Path("model"), "check", keras_sam.cli.startup.open_model)
server.make_server(versions).config.load()
rows = {name: np.array(cells, object) for name, cells in columns.items()}
signature = versions.current.signatures["from_strings"]
page.answered("check", versions.current, {}, signature.read({n: c[1:2] for n, c in rows.items()}))
outputs = signature.run(rows)
print(json.dumps({name: values.tolist() for name, values in outputs.items()}))
"""


def write_container(predictor: Predictor, folder: Path, name: str, overwrite: bool) -> Report:
    """`name` is what URLs will call the model."""
    if not isinstance(predictor.network, NumpyNetwork):
        raise KerasSamError(
            "This model has a layer that only Keras can run, so it cannot be served without "
            "TensorFlow. Export it with --format saved_model, for TF Serving."
        )
    with atomic_folder(folder, overwrite=overwrite, own=_own_files) as draft:
        served = copy.copy(predictor)
        # These two tell what the training rows were.
        served.fingerprints = predictor.fingerprints[:0]
        served.extras = {key: each for key, each in predictor.extras.items() if key != STOCK_ROWS}
        (draft / "model").mkdir()
        write_folder(served, draft / "model")
        _copy_code(draft / "keras_sam")
        pins = _pins()
        _write_texts(predictor, name, pins, draft)
        difference = _check(predictor, pins, draft)
        files = (path.relative_to(draft).as_posix() for path in draft.rglob("*") if path.is_file())
        (draft / _LISTING).write_text("\n".join([_HEAD, *sorted(files), ""]), "utf-8")
    return Report(
        folder, len(_TEXTS), difference, [f"{folder / 'README.md'} says how to start it."]
    )


def _own_files(folder: Path) -> list[str]:
    listing = folder / _LISTING
    head, *files = listing.read_text("utf-8", "replace").split("\n") if listing.is_file() else [""]
    compiled = (str(path.relative_to(folder)) for path in folder.glob("keras_sam/**/*.pyc"))
    return [_LISTING, *files, *compiled] if head == _HEAD else []


def _copy_code(target: Path) -> None:
    package = Path(keras_sam.__file__).parent

    def left_out(folder: str, _: list[str]) -> list[str]:
        return ["__pycache__", *(_NEEDS_KERAS if Path(folder) == package else [])]

    shutil.copytree(package, target, ignore=left_out, copy_function=shutil.copyfile)


def _pins() -> dict[str, str]:
    """The libraries and all that they need, at the versions with which the check runs."""
    pins: dict[str, str] = {}
    pending = list(_LIBRARIES)
    while pending:
        if (name := canonicalize_name(pending.pop())) not in pins:
            pins[name] = metadata.version(name)
            needs = map(Requirement, metadata.requires(name) or [])
            pending += [n.name for n in needs if not n.marker or n.marker.evaluate({"extra": ""})]
    return dict(sorted(pins.items()))


def _write_texts(predictor: Predictor, name: str, pins: dict[str, str], folder: Path) -> None:
    schema = predictor.schema
    row = dict.fromkeys(schema.columns, "") | dict.fromkeys(schema.text, "Put the raw text here.")
    instance = {key: row[column] for column, key in input_names(schema.columns).items()}
    jinja = jinja2.Environment(loader=jinja2.PackageLoader(__package__), keep_trailing_newline=True)
    jinja.filters["shell"] = shlex.quote
    facts = {
        "name": name,
        "path": quote(name, safe=""),
        "python": "{}.{}".format(*sys.version_info),
        "version": keras_sam.__version__,
    }
    texts = {
        "Dockerfile": jinja.get_template("Dockerfile.j2").render(facts),
        "README.md": jinja.get_template("README.md.j2").render(facts),
        "LICENSE": jinja.get_template("LICENSE").render(),
        "requirements.txt": "".join(f"{library}=={pin}\n" for library, pin in pins.items()),
        "request.json": json.dumps({"signature_name": FROM_STRINGS, "instances": [instance]})
        + "\n",
    }
    for file, text in texts.items():
        (folder / file).write_text(text, "utf-8")


def _check(predictor: Predictor, pins: dict[str, str], folder: Path) -> float:
    """Run the folder's own code in a process that can import only what is pinned."""
    blocked = [
        module
        for module, owners in metadata.packages_distributions().items()
        if module not in ("keras_sam", *sys.stdlib_module_names)
        and not pins.keys() & map(canonicalize_name, owners)
    ]
    schema = predictor.schema
    cells = {name: ["", "1", "-25", "1e30"] for name in schema.columns}
    cells |= {name: ["", "2024-02-20", "1999-12-31T23:59:59Z", ""] for name in schema.dates}
    cells |= {name: list(_TEXTS) for name in schema.text}
    columns = {key: cells[column] for column, key in input_names(schema.columns).items()}
    command, given = [sys.executable, "-B", "-E", "-c", _CHECK], json.dumps([blocked, columns])
    ended = subprocess.run(command, input=given, cwd=folder, capture_output=True, text=True)
    if ended.returncode:
        reason = ended.stderr.strip().rpartition("\n")[2]
        raise failure(f"it does not run on its own requirements ({reason}). Export a SavedModel.")
    found = json.loads(ended.stdout)
    expected = signatures(predictor)[FROM_STRINGS].run(
        {key: np.array(values, object) for key, values in columns.items()}
    )
    return max(
        check_close(
            f"the outputs {key}", *(np.reshape(v, (len(v), -1)) for v in (found[key], ours))
        )
        for key, ours in expected.items()
        if ours.dtype.kind == "f"
    )
