"""What the user asked for in one training, apart from the labelled rows."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from keras_sam import catalog
from keras_sam.tables import Columns, Schema, Table, feature_chunks
from keras_sam.training.checkpoints import Checkpoints


@dataclass(frozen=True)
class TrainingOptions:
    model: Any = catalog.DEFAULT_MODEL  # a zoo name, or the user's function
    settings: Mapping[str, Any] = field(default_factory=dict)  # only those that the user chose
    vectors: Any = None  # a source or KeyedVectors; None leaves it to the model
    unlabeled: Table | None = None
    callbacks: Sequence[Any] = ()
    cache_dir: Path | None = None
    checkpoints: Checkpoints | None = None
    resume: bool = False
    strategy: Any = None
    encoder: str | Path | None = None  # "auto", "none" or a KerasHub preset
    teacher: str | Path | None = None  # a model folder
    out_of_scope: Table | None = None  # rows of no class, for novelty
    score_every_row: bool = False  # cross-validate however many rows there are, for an audit

    @property
    def preset(self) -> str | Path | None:
        return catalog.preset_of(self.encoder)

    @property
    def vector_source(self) -> str | None:
        """The name of the user's vectors, or else "corpus" or "none"."""
        if self.vectors is not None:
            return source_name(self.vectors)
        if self.unlabeled is not None and not self.preset:
            return "corpus"
        return catalog.entry_for(self.model).vectors

    def unlabeled_chunks(self, schema: Schema) -> Iterator[Columns]:
        """Only a teacher reads more than their text. Any other column counts as missing."""
        if self.unlabeled is not None:
            yield from _filled_in(self.unlabeled, schema, reads_others=bool(self.teacher))

    def out_of_scope_chunks(self, schema: Schema) -> Iterator[Columns]:
        if self.out_of_scope is not None:
            yield from _filled_in(self.out_of_scope, schema, reads_others=True)


def _filled_in(table: Table, schema: Schema, reads_others: bool) -> Iterator[Columns]:
    """Only the text columns are needed."""
    present = table.columns if reads_others else ()
    for columns in feature_chunks(table, schema.only([*schema.text, *present])):
        count = len(columns[schema.text[0]])
        numbers = dict.fromkeys(schema.numeric, np.full(count, np.nan, np.float32))
        strings = dict.fromkeys(schema.categorical + schema.dates, np.full(count, "", object))
        yield numbers | strings | columns


def source_name(source: Any) -> str | None:
    if source is None or isinstance(source, str):
        return source
    return str(source) if isinstance(source, Path) else type(source).__name__
