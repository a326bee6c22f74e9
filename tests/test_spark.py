"""`keras_sam.spark.predict` on a local cluster of two executors. It needs Java 17."""

import datetime
import importlib
import os
import re
import shutil
import sys
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pytest

import keras_sam
from keras_sam import KerasSamError
from keras_sam.cli import main
from keras_sam.runtime.folder import read_folder, write_folder
from keras_sam.sample_data import synthetic_listings
from tests.samples import NUMERIC, tickets

ROOT = Path(__file__).parents[1]
BATCH_ROWS = "spark.sql.execution.arrow.maxRecordsPerBatch"
pytestmark = [pytest.mark.full, pytest.mark.filterwarnings("ignore:PySpark does not yet fully")]


@pytest.fixture(scope="module")
def spark(tmp_path_factory):
    import pyspark
    from pyspark.sql import SparkSession

    scratch = tmp_path_factory.mktemp("spark")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PYSPARK_PYTHON", sys.executable)
        patch.setenv("SPARK_LOCAL_IP", "127.0.0.1")
        patch.setenv("SPARK_HOME", str(Path(pyspark.__file__).parent))
        patch.setenv("SPARK_WORKER_DIR", str(scratch))
        settings = {
            "spark.master": "local-cluster[2, 1, 1024]",
            "spark.driver.host": "127.0.0.1",
            "spark.ui.enabled": "false",
            "spark.sql.session.timeZone": "Asia/Tokyo",
            "spark.task.maxFailures": "1",
            "spark.scheduler.minRegisteredResourcesRatio": "1",
            "spark.executorEnv.PYTHONPATH": os.pathsep.join([str(ROOT), *sys.path]),
        }
        with SparkSession.builder.config(map=settings).getOrCreate() as session:
            yield session


def unpacked(name, tmp_path):
    shutil.unpack_archive(ROOT / f"tests/models/released/{name}.zip", tmp_path)
    return tmp_path / "model"


def flats():
    frame = synthetic_listings(40)
    frame["listed"] = pd.to_datetime(frame["listed"]).dt.date
    available = pd.to_datetime(frame["available"]) + datetime.timedelta(hours=20)
    return frame.assign(available=available.dt.tz_localize("UTC").dt.as_unit("us"))


def with_nulls(frame):
    frame = frame.convert_dtypes()
    for row, name in enumerate(frame):
        frame.loc[row :: len(frame.columns) + 1, name] = None
    return frame.assign(**{"row.id": range(len(frame))})


def workers(spark):
    """What each of the executors' Python processes has done so far."""

    def report(batches):
        import resource

        list(batches)
        facts = {
            "pid": os.getpid(),
            "opened": importlib.import_module("keras_sam.spark")._opened.cache_info().misses,
            "tensorflow": "tensorflow" in sys.modules,
            "peak": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss,
        }
        yield pa.RecordBatch.from_pylist([facts])

    schema = "pid long, opened long, tensorflow boolean, peak long"
    reports = spark.range(8, numPartitions=8).mapInArrow(report, schema)
    return reports.toArrow().to_pandas().groupby("pid").max()


def test_a_million_rows_need_one_opening_no_tensorflow_and_no_more_memory(spark, tmp_path):
    folder, before, peaks = unpacked("1-ngram", tmp_path), workers(spark), []
    spark.conf.unset(BATCH_ROWS)
    for count in (100_000, 1_000_000):
        frame = spark.range(count, numPartitions=4).selectExpr(
            # Both sizes have the same words: the tokenizer keeps those it has met, up to a bound.
            "concat('I was charged twice for order ', id % 20000, ' on ', id div 20000) as text",
            "'Help' as title",
            "'web' as channel",
            *(f"id % 90 as {name}" for name in NUMERIC),
        )
        assert keras_sam.spark.predict(frame, folder).count() == count
        peaks.append((after := workers(spark))["peak"].max())
    print("Peak memory of a worker:", peaks)
    assert peaks[1] < 1.15 * peaks[0]
    assert after["opened"].sub(before["opened"], fill_value=0).max() == 1
    assert not after["tensorflow"].any()


@pytest.mark.parametrize(
    ("name", "top_k"),
    [("2-auto", None), ("1-auto", 2), ("1-ngram", None), ("2-auto_regressor", None)],
)
def test_the_answers_are_those_of_predict(spark, tmp_path, name, top_k):
    folder, rows, out = unpacked(name, tmp_path), tmp_path / "in.parquet", tmp_path / "out.parquet"
    frame = flats() if "regressor" in name else tickets(40).drop(columns="tags")
    with_nulls(frame).to_parquet(rows)
    flags = ["--keep", "row.id", *(["--top-k", str(top_k)] if top_k else [])]
    main(["predict", str(folder), str(rows), "--out", str(out), *flags])
    spark.conf.set(BATCH_ROWS, 7)
    frame = spark.read.parquet(str(rows)).repartition(3)
    answers = keras_sam.spark.predict(frame, folder, keep=["row.id"], top_k=top_k)
    shutil.rmtree(folder)  # No executor reads it.
    found = answers.toArrow().sort_by([(0, "ascending")]).to_pandas()
    pd.testing.assert_frame_equal(found, pd.read_parquet(out), check_dtype=False, atol=1e-5)


def test_a_changed_model_is_sent_anew(spark, tmp_path):
    folder = unpacked("1-auto", tmp_path)
    frame = spark.createDataFrame(tickets(5).drop(columns="tags"))
    predictor = read_folder(folder)
    for class_id, name in enumerate(predictor.task.names[:2]):
        predictor.task = predictor.task.with_cutoff(class_id, 0)
        shutil.rmtree(folder)
        folder.mkdir()
        write_folder(predictor, folder)
        labels = keras_sam.spark.predict(frame, folder).toArrow()["predicted_label"]
        assert labels.to_pylist() == [name] * 5


def test_a_bad_row_or_a_missing_column_is_named(spark, tmp_path):
    folder, rows = unpacked("1-auto", tmp_path), tickets(5).drop(columns="tags")
    frame = spark.createDataFrame(rows.assign(order_value=["1", "2", "call us", "4", "5"]))
    with pytest.raises(Exception, match='column "order_value" holds "call us"'):
        keras_sam.spark.predict(frame, folder).toArrow()
    with pytest.raises(KerasSamError, match='no column "channel"'):
        keras_sam.spark.predict(frame.drop("channel"), folder)
    with pytest.raises(KerasSamError, match="must be a Spark DataFrame"):
        keras_sam.spark.predict(rows, folder)


def test_the_deploying_guides_example_runs(spark, tmp_path, monkeypatch):
    guide = (ROOT / "docs/guides/deploying.md").read_text("utf-8")
    (code,) = re.findall(r"^```py\n(.*?)^```", guide, re.DOTALL | re.MULTILINE)
    monkeypatch.chdir(tmp_path)
    unpacked("1-auto", tmp_path).rename("quick")
    tickets(20).assign(id=range(20)).to_parquet("tickets.parquet")
    exec(re.sub(r'"(\w+\.parquet)"', lambda name: repr(str(tmp_path / name[1])), code), {})
    assert sorted(pd.read_parquet("routed.parquet")["id"]) == list(range(20))
