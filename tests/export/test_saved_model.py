"""Odd names and cells in a SavedModel, its extra files, and the kit that serves it."""

import importlib
import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import tensorflow as tf
from google.protobuf import text_format
from hypothesis import given
from hypothesis import strategies as st

from keras_sam.cells import category_of
from keras_sam.export import to_saved_model
from keras_sam.export.names import input_names
from keras_sam.export.session import served
from tests.export.helpers import adapted, own

KIT = Path(__file__).parents[2] / "export"
CLASSES = ["a;b", "好", '=1+"x"']
NAMES = {
    "Class": "Class",
    "class": "class_2",
    "Price (€)": "Price",
    "self": "self_2",
    "类别": "column_5",
}
CATEGORIES = ["5", "05", "café", "True", "1.10"]


@pytest.fixture(scope="module")
def odd(tmp_path_factory):
    cells = [
        ["good food", "bad food"] * 5,
        ["one", "two"] * 5,
        range(10),
        range(10),
        CATEGORIES * 2,
    ]
    frame, names = pd.DataFrame(dict(zip(NAMES, cells, strict=True))), list(NAMES)
    preprocessor = adapted(frame, text=names[:2], numeric=names[2:4], categorical=names[4:])
    model, keywords = own(preprocessor, CLASSES, activation="sigmoid")
    root = tmp_path_factory.mktemp("odd") / "a (b) é"
    folder = to_saved_model(model, root, thresholds=[0, 1, 0], **keywords)
    with served(folder) as serve:
        yield folder, serve, preprocessor


@pytest.fixture
def kit(monkeypatch):
    pytest.importorskip("tensorflow_serving")
    monkeypatch.syspath_prepend(KIT)
    return importlib.import_module


def request(rows, **cells):
    usual = {"Class": "good", "class_2": "one", "Price": 1, "self_2": 2, "column_5": "5"}
    return {name: [value] * rows for name, value in usual.items()} | cells


def test_names_follow_the_rule():
    assert input_names(list(NAMES)) == NAMES
    columns = ["a b", "a_b", "A_B", "Größe", "2nd", "_id", "votes.useful", "b64", ""]
    assert list(input_names(columns).values()) == [
        *("a_b_3", "a_b", "A_B_2", "Gro_e", "column_2nd", "id", "votes_useful", "b64_2", "column_9")
    ]


@given(st.lists(st.text(max_size=4) | st.text("aA_ 2", max_size=3), unique=True))
def test_any_columns_get_distinct_usable_names(columns):
    names = list(input_names(columns).values())
    assert len({name.lower() for name in names}) == len(columns)
    assert all(re.fullmatch("[A-Za-z][A-Za-z0-9_]*", name) for name in names)


def test_odd_names_and_labels_work_in_a_session_and_in_python(odd):
    folder, serve, _ = odd
    assert serve("serving_default", request(1))["label"].tolist() == [b'a;b;=1+"x"']
    signature = tf.saved_model.load(str(folder)).signatures["serving_default"]
    inputs = request(1, Price=[1.0], self_2=[2.0])
    answers = signature(**{name: tf.constant(cells) for name, cells in inputs.items()})
    assert [name.decode() for name in answers["classes"].numpy()[0]] == CLASSES
    assert answers["selected"].numpy().tolist() == [[True, False, True]]


def test_from_strings_reads_plain_numbers_and_refuses_the_rest(odd):
    read = {" 3 ": 3, "-.5": -0.5, "+2.": 2, "1E1": 10, "1e50": 1e19, "TRUE": 1, "no": 0}
    read |= dict.fromkeys(["", "N/A", "nan", "-inf", "1e400"], np.nan)
    unread = ["1,5", "1,234", "$4", "12%", "0x10", "1e", "three", "1" * 40, "٣", b"\xff", "1\x002"]
    rows, serve = len(read), odd[1]
    found = serve("from_strings", request(rows, Price=[*read], self_2=["2"] * rows))
    expected = serve("serving_default", request(rows, Price=[*read.values()]))
    np.testing.assert_allclose(found["probabilities"], expected["probabilities"], atol=1e-6)
    for cell in unread:
        with pytest.raises(tf.errors.InvalidArgumentError, match="input Price holds"):
            serve("from_strings", request(2, Price=["1", cell], self_2=["2"] * 2))


def test_served_categories_are_spelt_as_the_readers_spell_them(odd):
    same = {" 5.00\u3000": "5", "cafe\u0301": "café", "true": "True", "05.0": "", "1.1": ""}
    found, expected, known = (
        odd[1]("serving_default", request(5, column_5=list(cells)))["probabilities"]
        for cells in (same, same.values(), CATEGORIES)
    )
    np.testing.assert_array_equal(found, expected)
    # Equal rows at different places in a batch may differ in the last bit.
    matches = np.abs(found[:, None] - known).max(axis=2) < 1e-6
    assert matches.sum(axis=1).tolist() == [1, 1, 1, 0, 0]


@given(cells=st.lists(st.text("015.- \t\n\x1c\x85\u2003", max_size=5), min_size=1))
def test_the_graph_trims_a_category_as_the_readers_do(odd, cells):
    found, expected = (
        odd[1]("serving_default", request(len(cells), column_5=each))["probabilities"]
        for each in (cells, list(map(category_of, cells)))
    )
    np.testing.assert_array_equal(found, expected)


def test_the_description_names_each_input_and_its_request_runs(odd, kit):
    extras = odd[0] / "assets.extra"
    description = (extras / "README.md").read_text("utf-8")
    assert all(f'`{name}`, the column "{column}"' in description for column, name in NAMES.items())
    rows = json.loads((extras / "request.json").read_text("utf-8"))["instances"]
    sent = kit("grpc_client").make_request(rows, "reviews", version=3)
    assert (sent.model_spec.name, sent.model_spec.version.value) == ("reviews", 3)
    assert sent.inputs["Price"].dtype == tf.float32.as_datatype_enum
    inputs = {name: tf.make_ndarray(tensor) for name, tensor in sent.inputs.items()}
    (answer,) = kit("smoke_test").as_rows(odd[1](sent.model_spec.signature_name, inputs))
    assert (answer["label"], answer["classes"]) == ('a;b;=1+"x"', CLASSES)


def test_warm_up_records_are_tf_servings_own_and_cover_each_signature(odd, kit):
    folder, serve, _ = odd
    log = kit("tensorflow_serving.apis.prediction_log_pb2").PredictionLog
    records = tf.data.TFRecordDataset(str(folder / "assets.extra/tf_serving_warmup_requests"))
    requests = [log.FromString(each).predict_log.request for each in records.as_numpy_iterator()]
    signatures = {each.model_spec.signature_name for each in requests}
    assert signatures == {"serving_default", "from_strings", "embed"}
    for each in requests:
        inputs = {name: tf.make_ndarray(tensor) for name, tensor in each.inputs.items()}
        outputs = serve(each.model_spec.signature_name, inputs)
        # Batching needs the batch first in every output.
        assert {len(values) for values in outputs.values()} == {len(inputs["class_2"])}


@pytest.mark.full
def test_the_smoke_test_tells_equal_answers_from_others(odd, kit):
    smoke_test = kit("smoke_test")
    for signature, rows, expected in smoke_test.cases(odd[0]):
        columns = {name: [row[name] for row in rows] for name in rows[0]}
        found = smoke_test.as_rows(odd[1](signature, columns))
        assert all(map(smoke_test.same, found, expected))
        assert len(found) == 1 or not smoke_test.same(found[0], expected[1])


def test_the_rest_request_is_standard_json(kit):
    client = kit("rest_client")
    sent = client.make_request([{"text": "é"}], "host:1", "reviews", "embed", 2)
    assert sent.full_url == "http://host:1/v1/models/reviews/versions/2:predict"
    assert json.loads(sent.data) == {"signature_name": "embed", "instances": [{"text": "é"}]}
    with pytest.raises(ValueError, match="JSON"):
        client.make_request([{"age": np.nan}], "host:1", "reviews")


def test_triage_hands_over_what_is_unsure_or_unreadable(kit):
    triage = kit("triage")
    assert triage.as_strings({"age": None, "price": 1.5}) == {"age": "", "price": "1.5"}
    answers = [{"confidence": 0.9}, {"confidence": 0.89}, {"error": "age is no number"}]
    routes = [triage.route({}, {"label": "a"} | answer, 0.9)["route"] for answer in answers]
    assert routes == ["accepted", "person", "person"]
    rejected = {"label": "a", "confidence": 1, "accepted": False}
    assert triage.route({}, rejected, None)["route"] == "person"


def test_the_kits_model_configuration_fits_tf_servings_definition(kit):
    config = kit("tensorflow_serving.config.model_server_config_pb2").ModelServerConfig()
    text_format.Parse((KIT / "config/models.config").read_text(), config)
    (model,) = config.model_config_list.config
    assert model.model_version_policy.HasField("all")  # Any other may unload a labelled version.
    compose = (KIT / "compose.yaml").read_text()
    assert "--allow_version_labels_for_unavailable_models=true" in compose
    assert ":-2.20.0}" in compose
    assert "platform: linux/amd64" in compose
    for snippet in re.findall("```protobuf(.*?)```", (KIT / "README.md").read_text(), re.DOTALL):
        text_format.Merge(snippet, edited := type(model)())
        model.MergeFrom(edited)
    assert model.version_labels["stable"] == model.model_version_policy.specific.versions[0] == 1
    batching = (KIT / "config/batching.config").read_text()
    assert f"max_batch_size {{ value: {kit('rest_client').ROWS_PER_REQUEST} }}" in batching
