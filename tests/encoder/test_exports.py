import keras
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from safetensors.numpy import load_file, save_file

from keras_sam.export import to_saved_model, to_tflite
from keras_sam.export.session import served
from keras_sam.layers import Preprocessor, PretrainedEncoder, WordAttention
from tests.encoder.models import TABLE
from tests.export.helpers import feeds, script
from tests.tiny_encoders import HEADS, add_dense, change, write_encoder

EVERY_POOLING = ["cls", "max", "mean", "mean_sqrt_len_tokens", "weightedmean", "lasttoken"]
ROWS = {"title": ["Bad tea💳", "", "Late " * 40], "text": ["Good. Not bad! " * 20, "", ""]}


def add_distance_bias(folder):
    """As MPNet has."""
    change(folder / "config.json", {"model_type": "mpnet"})
    bias = np.random.default_rng(0).normal(size=(32, HEADS)).astype(np.float32)
    weights = load_file(file := folder / "model.safetensors")
    save_file(weights | {"encoder.relative_attention_bias.weight": bias}, file)


@pytest.mark.full
def test_columns_a_prompt_every_pooling_and_a_dense_layer_export(tmp_path):
    folder = write_encoder(tmp_path / "e5-small")
    add_distance_bias(folder)
    tokenizer = folder / "tokenizer.json"
    tokenizer.write_text(tokenizer.read_text().replace('"invoice"', '"credit"'))
    change(folder / "1_Pooling/config.json", {"pooling_mode": EVERY_POOLING})
    change(folder / "config.json", {"hidden_act": "gelu_new"})
    add_dense(folder, pooled=len(EVERY_POOLING), width=5)
    preprocessor = Preprocessor(list(TABLE), encoder=folder)
    preprocessor.adapt(TABLE)
    assert "💳" in preprocessor.pieces.subwords.names
    inputs = preprocessor.make_inputs()
    words, document, blocks = PretrainedEncoder.from_preset(
        folder, vectors=("words", "document", "blocks"), max_tokens=40, last_tokens=9, columns=2
    )(inputs["encoder_ids"], inputs["sentence_columns"])
    flat = [keras.layers.Reshape([np.prod(each.shape[1:])])(each) for each in (document, blocks)]
    joined = keras.layers.Concatenate()([WordAttention()(WordAttention()(words)), *flat])
    model = keras.Model(inputs, keras.layers.Dense(3, "softmax")(joined))

    expected, keywords = (
        model(preprocessor(ROWS)),
        {"preprocessor": preprocessor, "classes": list("abc")},
    )
    lite = script(to_tflite(model, tmp_path / "lite", **keywords))["Classifier"]()
    assert_allclose(lite.predict(ROWS)["probabilities"], expected, atol=1e-4)
    with served(to_saved_model(model, tmp_path / "serving", **keywords)) as serve:
        answers = serve("serving_default", feeds(pd.DataFrame(ROWS), preprocessor.schema.columns))
    assert_allclose(answers["probabilities"], expected, atol=1e-4)
