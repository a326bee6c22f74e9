import keras
import numpy as np
import pandas as pd
import pytest
import tensorflow as tf
from numpy.testing import assert_allclose

from keras_sam import KerasSamError
from keras_sam.layers import Preprocessor, PretrainedEncoder
from keras_sam.models import end_to_end
from tests.tiny_encoders import ENGLISH

FRAME = pd.DataFrame(
    {
        "Subject/title": ["Good tea", "", "Late"],
        "text": ["The tea was not bad. It played!", "refund 😀", ""],
        "Größe (cm)": [3.5, np.nan, 80],
        "channel": ["chat", "chat", ""],
        "opened": ["2024-02-20", "", "2023-01-01T10:00:00"],
    }
)


@pytest.mark.filterwarnings("ignore:.*Received key .Subject/title")
def test_one_file_answers_raw_columns_as_the_two_parts_do(tmp_path):
    preprocessor = Preprocessor(
        ["Subject/title", "text"], "Größe (cm)", "channel", dates="opened", encoder=ENGLISH
    )
    preprocessor.adapt(FRAME)
    inputs = preprocessor.make_inputs()
    taken = {name: inputs[name] for name in ("encoder_ids", "numeric")}
    text = PretrainedEncoder.from_preset(ENGLISH, vectors="document")(taken["encoder_ids"])
    joined = keras.layers.Concatenate()([text, taken["numeric"]])
    model = keras.Model(taken, keras.layers.Dense(3, "softmax")(joined))
    made = preprocessor(FRAME)
    expected = model({name: made[name] for name in taken})

    end_to_end(preprocessor, model).save(tmp_path / "whole.keras")
    whole = keras.saving.load_model(tmp_path / "whole.keras")
    tensors = {name: tf.constant(cells.tolist()) for name, cells in FRAME.items()}
    assert_allclose(whole(tensors), expected, atol=1e-6)
    arrays = {name: cells.to_numpy() for name, cells in FRAME.items()}
    assert_allclose(whole(arrays), expected, atol=1e-6)


@pytest.mark.filterwarnings("error::UserWarning")
def test_a_model_of_one_input_and_the_wrong_preprocessor():
    preprocessor = Preprocessor("text", "Größe (cm)")
    preprocessor.adapt(FRAME)
    numbers = preprocessor.make_inputs()["numeric_missing"]
    whole = end_to_end(preprocessor, keras.Model(numbers, 2 * numbers))
    columns = {"text": tf.constant(["a", "b"]), "Größe (cm)": tf.constant([np.nan, 1])}
    assert whole(columns).numpy().tolist() == [[2], [0]]
    ids = keras.Input((None, None), dtype="int32", name="encoder_ids")
    with pytest.raises(KerasSamError, match=r"takes \['encoder_ids'\]"):
        end_to_end(preprocessor, keras.Model(ids, 2 * ids))
