"""The numbered folders that TF Serving watches."""

from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from numbers import Integral
from pathlib import Path

import tensorflow as tf
from google.protobuf.message import DecodeError

from keras_sam.errors import KerasSamError
from keras_sam.export import warmup
from keras_sam.export.names import DEFAULT
from keras_sam.export.session import GRAPH_FILE, meta_graph
from keras_sam.export.succession import what_would_break
from keras_sam.files import atomic_folder
from keras_sam.runtime import manifest

_LARGEST = 2**63 - 1
_MOST_RIVALS = 64


def existing(root: Path) -> dict[int, Path]:
    children = root.iterdir() if root.is_dir() else []
    return {
        int(each.name): each for each in children if each.name.isascii() and each.name.isdigit()
    }


@contextmanager
def new_version(
    root: Path, inputs: Mapping[str, tf.DType], version: int | None, overwrite: bool
) -> Iterator[tuple[Path, Path]]:
    """Yield a hidden draft, which a server ignores, and the folder that it becomes on success."""
    if any((root / name).exists() for name in (GRAPH_FILE, manifest.FILE_NAME)):
        raise KerasSamError(
            f"{root} itself holds a model. Name a folder for the numbered versions, such as "
            "serving/reviews."
        )
    if "[" in str(root.resolve()):
        raise KerasSamError(
            f"TensorFlow takes brackets for a pattern, and could not load {root.resolve()}. "
            "Choose a path without them."
        )
    with ExitStack() as stack:
        if version is None:
            _check_succession(root, inputs)
            draft, folder = _claim_next(stack, root)
            yield draft, folder
            # Only now are its outputs known, and another export may have ended meanwhile.
            _check_succession(root, inputs, draft)
        else:
            number = _checked(version)
            yield _claim(stack, existing(root).get(number, root / str(number)), overwrite)


def _checked(version: int) -> int:
    if not isinstance(version, Integral) or not 0 <= int(version) <= _LARGEST:
        raise KerasSamError(
            f"The version must be a whole number, such as 2. Received: {version!r}."
        )
    return int(version)


def _claim(stack: ExitStack, folder: Path, overwrite: bool) -> tuple[Path, Path]:
    draft = stack.enter_context(atomic_folder(folder, overwrite=overwrite, own=_own_files))
    return draft, folder


def _own_files(folder: Path) -> list[str]:
    readme = folder / "assets.extra/README.md"
    if not (readme.is_file() and b"keras-sam" in readme.read_bytes()):
        return []
    shards = [f"variables/{path.name}" for path in folder.glob("variables/variables.*")]
    extras = [f"assets.extra/{name}" for name in (readme.name, "request.json", warmup.FILE_NAME)]
    return [GRAPH_FILE, "fingerprint.pb", *shards, *extras]


def _claim_next(stack: ExitStack, root: Path) -> tuple[Path, Path]:
    """A number that another export holds is passed over. Any other trouble hits every number."""
    first, errors = max(existing(root), default=0) + 1, []
    for number in range(first, first + _MOST_RIVALS):
        try:
            return _claim(stack, root / str(number), overwrite=False)
        except KerasSamError as error:
            errors.append(error)
    raise errors[0]


def _check_succession(
    root: Path, inputs: Mapping[str, tf.DType], draft: Path | None = None
) -> None:
    whole = {n: folder for n, folder in existing(root).items() if (folder / GRAPH_FILE).exists()}
    if not whole:
        return
    last = max(whole)
    remedy = (
        "A server would switch to the new version by itself and its clients could fail. Export to "
        f"another folder, or pass --version {max(existing(root)) + 1} (version= in Python) if you "
        "mean it."
    )
    try:
        signature = meta_graph(whole[last]).signature_def[DEFAULT]
    except (DecodeError, IndexError):
        raise KerasSamError(f"The inputs of {whole[last]} cannot be read. {remedy}") from None
    before = {name: tf.as_dtype(info.dtype).name for name, info in signature.inputs.items()}
    after = {name: dtype.name for name, dtype in inputs.items()}
    outputs = (meta_graph(draft).signature_def[DEFAULT] if draft else signature).outputs
    if reason := what_would_break(last, before, after, set(signature.outputs) - set(outputs)):
        raise KerasSamError(f"{reason} {remedy}")
