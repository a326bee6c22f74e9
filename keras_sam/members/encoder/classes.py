"""What the classes' names and descriptions say about them."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np

from keras_sam.features.tokenizer import Encoded
from keras_sam.features.vectors import name_words
from keras_sam.tasks import Classification
from keras_sam.training.data import TrainingData

_WORD = re.compile(r"[^\W\d_]{2}|[\u3040-\ud7ff]")  # One ideograph or syllable can be a word.
_EMPTY_WORDS = {"label", "class", "category", "type", "group", "true", "false", "yes", "no"}
_STANDARD_ERRORS = 2


@dataclass(frozen=True)
class ClassTexts:
    classes: np.ndarray  # the ids of those that have a text
    rows: np.ndarray  # a number for each, after those of the data's rows
    encoder_ids: np.ndarray
    described: np.ndarray  # whether the user wrote it

    @classmethod
    def of(cls, data: TrainingData) -> Self:
        texts, descriptions = {}, {}
        if isinstance(task := data.task, Classification):
            given: Mapping[str, str] = data.settings.class_descriptions or {}
            descriptions = {task.index(name): text for name, text in given.items()}
            for index, name in enumerate(task.names):
                words, description = spelled_out(name), descriptions.get(index, "")
                repeats = words == " ".join(name_words(description))
                if parts := list(filter(None, [words * (not repeats), description])):
                    texts[index] = ": ".join(parts)
        assert data.spec.preprocessor.pieces
        pieces: Encoded = data.spec.preprocessor.pieces.encode([*texts.values(), ""])
        classes, rows = np.array(list(texts), int), len(data.documents) + np.arange(len(texts))
        return cls(classes, rows, pieces.grid()[:-1], np.isin(classes, list(descriptions)))

    def inputs(self, columns: int) -> dict[str, np.ndarray]:
        """As rows that have the text in each of their text columns."""
        inputs = {"encoder_ids": np.tile(self.encoder_ids, (1, columns, 1))}
        if columns > 1:
            marks = np.repeat(np.arange(columns, dtype=np.int32), self.encoder_ids.shape[1])
            inputs["sentence_columns"] = np.tile(marks, (len(self.rows), 1))
        return inputs

    def only(self, chosen: np.ndarray) -> Self:
        return type(self)(*(each[chosen] for each in vars(self).values()))

    def believed(self, vectors: np.ndarray, documents: np.ndarray, truth: np.ndarray) -> Self:
        """Without the names, unless rows are more like their own class's than chance would have it.

        `vectors` are the texts' and `documents` the rows'. Code names and teams' names fail this.
        """
        if self.described.all() or not len(truth):
            return self
        likeness, own = documents @ vectors.T, truth[:, self.classes]
        agreement = ((likeness - likeness.mean(axis=0)) * (own - own.mean(axis=0))).sum(axis=1)
        if agreement.mean() > _STANDARD_ERRORS * agreement.std() / np.sqrt(len(agreement)):
            return self
        return self.only(self.described)

    def truth(self, width: int) -> np.ndarray:
        """As examples of their own classes."""
        return np.eye(width, dtype=np.float32)[self.classes]


def spelled_out(name: str) -> str:
    """`lost_card` and `LostCard` as words; nothing for a name such as `3`, `B` or `LABEL_0`."""
    words = name_words(name)
    means_something = any(_WORD.search(word) and word not in _EMPTY_WORDS for word in words)
    return " ".join(words) if means_something else ""
