"""Reads word vector files, in the format that their suffix names."""

import itertools
import re
import statistics
import tempfile
import zipfile
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

import numpy as np

from keras_sam.errors import KerasSamError, warn
from keras_sam.progress import Progress

if TYPE_CHECKING:
    from gensim.models import KeyedVectors

_FASTTEXT_MAGIC = (793712314).to_bytes(4, "little")
_GENSIM = (".kv", ".model", ".wordvectors", ".gensim", ".pkl")
_HEADER = re.compile(rb"(?:\xef\xbb\xbf)?([0-9]+)[ \t]+([0-9]+)[ \t\r]*\n")
_NUMBER = re.compile(rb"[-+]?[0-9]*\.?[0-9]+(?:[eE][-+]?[0-9]+)?")
_SAMPLE_BYTES = 1 << 16
_LONGEST_LINE = 1 << 20


def read_vector_file(path: Path, name: str) -> "KeyedVectors":
    """`name` is what messages call the file."""
    try:
        return _read_archive(path, name) if path.suffix == ".zip" else _read(path, name)
    except (KerasSamError, MemoryError):
        raise
    except Exception as error:  # Each of gensim's readers fails in its own way on a damaged file.
        raise KerasSamError(
            f"{name} could not be read as word vectors ({error}). Check that it is whole, and "
            "named .bin if it is binary, or .kv if gensim saved it."
        ) from error


def _read_archive(path: Path, name: str) -> "KeyedVectors":
    with zipfile.ZipFile(path) as archive, tempfile.TemporaryDirectory() as folder:
        members = [member.filename for member in archive.infolist() if not member.is_dir()]
        if len(members) != 1:
            raise KerasSamError(
                f"{name} holds {len(members)} files ({', '.join(members[:5])}). Unpack it and name "
                "the one that you want."
            )
        return _read(Path(archive.extract(members[0], folder)), name)


def _read(path: Path, name: str) -> "KeyedVectors":
    from gensim import models, utils

    location = str(path.absolute())
    with utils.open(location, "rb") as file:
        sample = file.read(_SAMPLE_BYTES)
    suffix = (Path(path.stem) if path.suffix in (".gz", ".bz2", ".xz") else path).suffix.lower()
    if suffix == ".bin" and sample.startswith(_FASTTEXT_MAGIC):
        return models.fasttext.load_facebook_vectors(location)
    if suffix in _GENSIM:  # A pickle, which can run code.
        saved = utils.SaveLoad.load(location)
        vectors = getattr(saved, "wv", saved)
        if not isinstance(vectors, models.KeyedVectors):
            raise TypeError(f"it holds a {type(saved).__name__}")
        return vectors
    if suffix == ".bin":
        return models.KeyedVectors.load_word2vec_format(
            location, binary=True, unicode_errors="replace"
        )
    with utils.open(location, "rb") as file:
        if header := _HEADER.match(sample):
            file.readline()
            return _read_lines(file, name, int(header[2]), promised=int(header[1]))
        return _read_lines(file, name, _usual_width(sample), promised=None)


def _trailing_numbers(line: bytes) -> int:
    return len(list(itertools.takewhile(_NUMBER.fullmatch, reversed(line.split()[1:]))))


def _usual_width(sample: bytes) -> int:
    widths = [width for line in sample.splitlines() if (width := _trailing_numbers(line))]
    if not widths:
        raise ValueError("no line holds a word and then numbers")
    return statistics.mode(widths)


def _read_lines(file: BinaryIO, name: str, width: int, promised: int | None) -> "KeyedVectors":
    """gensim's own text reader neither allows spaces in a token nor says which line is bad."""
    from gensim.models import KeyedVectors

    words: dict[str, int] = {}
    values = bytearray()
    rows = 0
    lines = iter(lambda: file.readline(_LONGEST_LINE), b"")
    with Progress("Reading vectors", promised, "words") as progress:
        for number, line in enumerate(lines, start=1 if promised is None else 2):
            if line.isspace():
                continue
            try:
                word, vector = _parse_line(line, width)
            except ValueError:
                raise KerasSamError(
                    f"{name}, line {number}: expected a word and {width} finite numbers, but found "
                    f"{line[:60].decode(errors='replace').strip()!r}. Fix or delete the line, "
                    "or name the file .bin if it is binary."
                ) from None
            if word not in words:
                words[word] = len(words)
                values += vector.tobytes()
            rows += 1
            progress.advance()
    if promised not in (None, rows):
        warn(f"{name} announces {promised:,} vectors but holds {rows:,}. Is the file whole?")
    vectors = KeyedVectors(width)
    vectors.index_to_key, vectors.key_to_index = list(words), words
    vectors.vectors = np.frombuffer(values, np.float32).reshape(len(words), width)
    return vectors


def _parse_line(line: bytes, width: int) -> tuple[str, np.ndarray]:
    fields = line.split()
    token, numbers = fields[:-width], fields[-width:]
    if not token and line.startswith(b" ") and len(numbers) == width:
        token = [b" "]
    # "route 66 0.1 0.2" is a token with a space; "route 0.6 0.1 0.2" has a number too many.
    spills = len(token) > 1 and _NUMBER.fullmatch(token[-1])
    if not token or (spills and (b"." in token[-1]) == (b"." in numbers[0])):
        raise ValueError("wrong number of fields")
    vector = np.array(list(map(float, numbers)), np.float32)
    if not np.isfinite(vector).all():
        raise ValueError("not finite")
    return b" ".join(token).decode(errors="replace").removeprefix("\ufeff"), vector
