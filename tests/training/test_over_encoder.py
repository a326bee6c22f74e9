"""The three layers over the pretrained encoder, from the zoo and from a user's builder."""

import keras
import numpy as np
import pytest
from numpy.testing import assert_allclose

import keras_sam
from keras_sam import KerasSamError
from keras_sam.export.session import served
from keras_sam.layers import (
    NumericProjection,
    PretrainedEncoder,
    SelfInteractionAttention,
    WordAttention,
)
from tests.export.helpers import feeds, script
from tests.samples import NUMERIC, tickets
from tests.tiny_encoders import ENGLISH, MULTILINGUAL

pytestmark = pytest.mark.filterwarnings("ignore::keras_sam.errors.KerasSamWarning")
FRAME = tickets(120)
COLUMNS = {"text": ["title", "text"], "numeric": NUMERIC, "epochs": 3, "learning_rate": 0.02}
NEW = tickets(5, seed=1)[["title", "text", *NUMERIC]]


def builder(preprocessor, classes, multi_label):
    inputs = preprocessor.make_inputs()
    encoder = PretrainedEncoder.from_preset(ENGLISH, vectors="words", trainable_layers=1)
    document = SelfInteractionAttention()(WordAttention()(encoder(inputs["encoder_ids"])))
    both = keras.layers.Concatenate()([document, NumericProjection(np.eye(3))(inputs["numeric"])])
    return keras.Model(inputs, keras.layers.Dense(classes, "softmax")(both))


@pytest.mark.parametrize(
    ("options", "exports"),
    [
        ({"model": "text_sam_max", "encoder": f"hf://{ENGLISH}"}, False),
        pytest.param({"model": "text_sam_max", "encoder": ENGLISH}, True, marks=pytest.mark.full),
        pytest.param({"model": "text_han", "encoder": ENGLISH}, False, marks=pytest.mark.full),
        pytest.param({"model": builder}, True, marks=pytest.mark.full),
    ],
)
def test_it_trains_saves_explains_with_attention_and_exports(options, exports, tmp_path):
    fitted = keras_sam.DocumentClassifier(**COLUMNS, **options).fit(FRAME, FRAME["team"])
    assert fitted.history_["loss"][-1] < fitted.history_["loss"][0]
    fitted.save(tmp_path / "model")
    loaded = keras_sam.load(tmp_path / "model")
    expected = fitted.model_(fitted.preprocessor_(NEW))
    assert_allclose(loaded.predict_proba(NEW), expected, atol=1e-4)
    words = loaded.explain(NEW[:1])[0].to_dict()["words"]
    assert sum(word["attention"] for word in words) > 0.9
    if exports:
        with served(keras_sam.export.to_saved_model(loaded, tmp_path / "serving")) as serve:
            found = serve("serving_default", feeds(NEW, NEW))["probabilities"]
        assert_allclose(found, expected, atol=1e-4)
        lite = script(keras_sam.export.to_tflite(loaded, tmp_path / "lite"))["Classifier"]()
        assert_allclose(lite.predict(NEW.to_dict("records"))["probabilities"], expected, atol=1e-4)


def test_a_builder_may_not_read_another_encoders_pieces():
    classifier = keras_sam.DocumentClassifier(model=builder, encoder=MULTILINGUAL, **COLUMNS)
    with pytest.raises(KerasSamError, match="Use one encoder"):
        classifier.fit(FRAME, FRAME["team"])
