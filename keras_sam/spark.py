"""Predictions for a Spark DataFrame. This needs the `spark` extra."""

import hashlib
import tempfile
import zipfile
from collections.abc import Iterable, Iterator, Sequence
from functools import cache, lru_cache, partial
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd
import pyarrow as pa
from threadpoolctl import threadpool_limits

from keras_sam.errors import KerasSamError
from keras_sam.files import atomic_file
from keras_sam.runtime import manifest
from keras_sam.runtime.folder import read_folder, write_folder
from keras_sam.runtime.numpy_network import NumpyNetwork
from keras_sam.runtime.predictor import Predictor
from keras_sam.tables import Columns, as_table, prediction_frame, read_cells, read_features

if TYPE_CHECKING:
    from pyspark.sql import DataFrame

__all__ = ["predict"]


def predict(
    frame: "DataFrame", model: str | Path, keep: Sequence[str] = (), top_k: int | None = None
) -> "DataFrame":
    """A DataFrame with the columns that `keras-sam predict` writes, and a row for each of `frame`.

    The executors need keras-sam installed, and never import TensorFlow. Each of their Python
    workers opens the model once, and uses `spark.task.cpus` cores.

    Args:
        frame: A Spark DataFrame with the model's columns. Null is missing.
        model: A model folder, which only the driver has to see. It is read now.
        keep: Columns of `frame` to put first, such as an id.
        top_k: Give only this many of the most probable classes.
    """
    if not hasattr(frame, "mapInArrow"):
        raise KerasSamError(
            f"frame must be a Spark DataFrame; received {type(frame).__name__}. For a table in "
            "memory, use keras_sam.load(model).predict_frame."
        )
    from pyspark.sql.pandas.types import from_arrow_schema
    from pyspark.sql.types import StructType

    predictor = read_folder(model)
    if not isinstance(predictor.network, NumpyNetwork):
        raise KerasSamError(
            "This model has a layer that only Keras can run, and Spark's executors do not start "
            "TensorFlow. Export it with --format saved_model, and call that from your job."
        )
    headers = as_table(pd.DataFrame(columns=frame.columns), "The Spark frame")
    kept = headers.resolve(keep)
    needed = list(dict.fromkeys([*kept, *headers.resolve(predictor.schema.columns)]))

    schema = predictor.schema
    blank = read_cells({name: [None] for name in schema.columns}, schema, "A blank row")
    outputs = from_arrow_schema(_answers(predictor, blank, kept, top_k).schema)
    packed = _packed(predictor)
    frame.sparkSession.addArtifact(str(packed), file=True)
    # Spark takes a dot in a name for the way into a struct, so the columns travel by number.
    numbered = frame.toDF(*(f"c{place}" for place in range(len(frame.columns))))
    return numbered.select([f"c{frame.columns.index(name)}" for name in needed]).mapInArrow(
        partial(_answer_batches, packed.name, needed, kept, top_k),
        StructType([*(frame.schema[name] for name in kept), *outputs]),
    )


def _answers(
    predictor: Predictor, columns: Columns, kept: list[str], top_k: int | None
) -> pa.RecordBatch:
    """Without the kept columns, whose names only decide those of the outputs."""
    (named,) = predictor.output_chunks([columns])
    answers = prediction_frame(pd.DataFrame(columns=kept), predictor.task, named, top_k)
    return pa.record_batch({name: answers[name].to_numpy() for name in answers.drop(columns=kept)})


def _packed(predictor: Predictor) -> Path:
    """Named after its content, since Spark refuses a second file of one name."""
    with tempfile.TemporaryDirectory() as name:
        write_folder(predictor, folder := Path(name))
        digest = hashlib.sha256((folder / manifest.FILE_NAME).read_bytes()).hexdigest()
        packed = Path(_outbox().name, f"keras-sam-{digest[:16]}.zip")
        if not packed.exists():
            with atomic_file(packed, overwrite=True) as draft, zipfile.ZipFile(draft, "w") as file:
                for path in folder.iterdir():
                    file.write(path, path.name)
    return packed


@cache
def _outbox() -> "tempfile.TemporaryDirectory[str]":
    """It lasts as long as the driver, because an executor may join, and fetch, at any time."""
    return tempfile.TemporaryDirectory(prefix="keras-sam-")


def _answer_batches(
    file_name: str,
    names: list[str],
    kept: list[str],
    top_k: int | None,
    batches: Iterable[pa.RecordBatch],
) -> Iterator[pa.RecordBatch]:
    """Runs on an executor, once for each partition."""
    from pyspark import SparkFiles, TaskContext

    predictor, task = _opened(SparkFiles.get(file_name)), TaskContext.get()
    with threadpool_limits(task.cpus() if task else 1):
        for batch in (each.rename_columns(names) for each in batches if len(each)):
            columns = read_features(as_table(batch, "A batch of the Spark frame"), predictor.schema)
            answers = _answers(predictor, columns, kept, top_k)
            yield pa.record_batch(
                [*batch.select(kept).columns, *answers.columns], [*kept, *answers.schema.names]
            )


@lru_cache(4)
def _opened(packed: str) -> Predictor:
    with tempfile.TemporaryDirectory() as folder, zipfile.ZipFile(packed) as file:
        file.extractall(folder)
        return read_folder(folder)
