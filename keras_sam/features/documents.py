"""Tokenised rows without padding, in memory or on disk, and the padded batches cut from them."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Self

import numpy as np

from keras_sam.features.tokenizer import Encoded, index_ranges

Inputs = dict[str, np.ndarray]
_FLAT = ("ids", "sentence_lengths", "sentence_columns", "piece_ids", "piece_lengths")
_SIZES = ("token_counts", "sentence_counts", "lost", "column_piece_counts")
_NO_PIECES = np.zeros((0, 1), np.int32)
_LAYOUT_FILE = "layout.json"
_BATCH_ROWS = 256
_BATCH_SENTENCES = 4096


class Documents:
    """`arrays` holds the flat arrays, the sizes of each row, and any other per-row inputs."""

    def __init__(self, arrays: Mapping[str, np.ndarray]) -> None:
        self._arrays = arrays
        self.token_counts, self.sentence_counts, self.lost = (
            np.array(arrays[name]) for name in ("token_counts", "sentence_counts", "lost")
        )
        # An encoder's pieces in each text column, `(rows, columns)`. Empty without an encoder.
        self.column_piece_counts = np.array(arrays.get("column_piece_counts", _NO_PIECES))
        self.piece_counts = self.column_piece_counts.sum(axis=1, dtype=np.int32)
        self._piece_starts = _starts(self.piece_counts)
        self._token_starts = _starts(self.token_counts)
        self._sentence_starts = _starts(self.sentence_counts)

    @classmethod
    def of(cls, texts: Sequence[Encoded], others: Inputs, pieces: Sequence[Encoded] = ()) -> Self:
        """Join text columns: a document is the sentences of each of its cells in turn.

        `pieces` holds a pretrained encoder's ids for the same sentences.
        """
        if pieces:
            joined = cls.of(pieces, {})._arrays
            counts = [cls.of([column], {}).token_counts for column in pieces]
            others = others | {
                "piece_ids": joined["ids"],
                "piece_lengths": joined["sentence_lengths"],
                "column_piece_counts": np.column_stack(counts),
            }
        rows = np.arange(len(texts[0].sentence_counts))
        owners = np.concatenate([np.repeat(rows, text.sentence_counts) for text in texts])
        lengths = np.concatenate([text.sentence_lengths for text in texts])
        ids = np.concatenate([text.ids for text in texts])
        arrays = {"ids": ids, "sentence_lengths": lengths}
        if len(texts) > 1:
            order = np.argsort(owners, kind="stable")
            columns = np.repeat(np.arange(len(texts)), [len(t.sentence_lengths) for t in texts])
            arrays = {
                "ids": ids[index_ranges(_starts(lengths)[order], lengths[order])],
                "sentence_lengths": lengths[order],
                "sentence_columns": columns[order].astype(np.int32),
            }
        sizes = {
            "token_counts": np.bincount(owners, lengths, len(rows)),
            "sentence_counts": np.bincount(owners, minlength=len(rows)),
            "lost": np.sum([text.lost for text in texts], axis=0),
        }
        return cls(arrays | {name: size.astype(np.int32) for name, size in sizes.items()} | others)

    @classmethod
    def store(cls, parts: Iterable["Documents"], folder: Path) -> Self:
        """Write the parts one after another, holding only one in memory."""
        layout = {}
        with ExitStack() as stack:
            files = {}
            for part in parts:
                for name, array in part._arrays.items():
                    if name not in files:
                        files[name] = stack.enter_context((folder / name).open("wb"))
                        layout[name] = [array.dtype.name, array.shape[1:]]
                    files[name].write(array.tobytes())
        (folder / _LAYOUT_FILE).write_text(json.dumps(layout))
        return cls.open(folder)

    @classmethod
    def open(cls, folder: Path) -> Self:
        return cls(_Files(folder))

    def __len__(self) -> int:
        return len(self.token_counts)

    def inputs(self, rows: np.ndarray) -> Inputs:
        """What a model takes for these rows, padded to the longest among them."""
        counts = self.sentence_counts[rows]
        sentences = index_ranges(self._sentence_starts[rows], counts)
        lengths = self._arrays["sentence_lengths"][sentences]
        grid = Encoded(self.token_ids(rows), lengths, counts, self.lost[rows]).grid()
        inputs = {"token_ids": grid}
        if "sentence_columns" in self._arrays:
            columns = inputs["sentence_columns"] = np.zeros(grid.shape[:2], np.int32)
            real = np.arange(grid.shape[1]) < counts[:, None]
            columns[real] = self._arrays["sentence_columns"][sentences]
        if "piece_ids" in self._arrays:
            places = index_ranges(self._piece_starts[rows], self.piece_counts[rows])
            ids, lengths = self._arrays["piece_ids"][places], self._arrays["piece_lengths"]
            inputs["encoder_ids"] = Encoded(ids, lengths[sentences], counts, self.lost[rows]).grid()
        others = [name for name in self._arrays if name not in _FLAT + _SIZES]
        return inputs | {name: self.values(name, rows) for name in others}

    def in_order(self, rows: np.ndarray) -> Iterator[Inputs]:
        """The rows in batches that are as large as a bound on their padded size allows."""
        start = 0
        while start < len(rows):
            tallest = np.maximum.accumulate(self.sentence_counts[rows[start : start + _BATCH_ROWS]])
            padded = tallest * np.arange(1, len(tallest) + 1)
            size = max(1, int(np.sum(padded <= _BATCH_SENTENCES)))
            yield self.inputs(rows[start : start + size])
            start += size

    def token_ids(self, rows: np.ndarray) -> np.ndarray:
        return self._arrays["ids"][index_ranges(self._token_starts[rows], self.token_counts[rows])]

    def values(self, name: str, rows: np.ndarray) -> np.ndarray:
        """One of the inputs other than text, such as "numeric"."""
        return self._arrays[name][rows]


class _Files(Mapping[str, np.ndarray]):
    """Maps a file anew at each look-up, so that the pages read do not stay in our memory."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._layout = json.loads((folder / _LAYOUT_FILE).read_text())

    def __getitem__(self, name: str) -> np.ndarray:
        (dtype, row_shape), path = self._layout[name], self._folder / name
        flat = np.memmap(path, dtype, "r") if path.stat().st_size else np.empty(0, dtype)
        return np.asarray(flat).reshape(-1, *row_shape)

    def __iter__(self) -> Iterator[str]:
        return iter(self._layout)

    def __len__(self) -> int:
        return len(self._layout)


def _starts(sizes: np.ndarray) -> np.ndarray:
    return np.cumsum(sizes, dtype=np.int64) - sizes
