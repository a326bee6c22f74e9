"""JAX and PyTorch against TensorFlow. Keras fixes its back end on import, hence the processes."""

import json
import os
import subprocess
import sys
from pathlib import Path

import keras
import numpy as np
import pytest
from numpy.testing import assert_allclose

from keras_sam import layers
from keras_sam.layers.parts.bi_lstm import BiLSTM
from keras_sam.layers.parts.mean_vector import MeanWordVector
from keras_sam.layers.parts.sequence_encoder import SequenceEncoder
from tests.backends.trial import outputs_and_gradients
from tests.layers.reference import randomise
from tests.tiny_encoders import add_dense, change, write_encoder

ROOT = Path(__file__).parents[2]
NEURAL = ["text_sam_max", "text_sam_ave", "text_sam_att", "text_han", "text_rnn"]


def run_on(backend, *arguments):
    environment = os.environ | {"KERAS_BACKEND": backend}
    command = [sys.executable, "-m", *map(str, arguments)]
    ended = subprocess.run(command, cwd=ROOT, env=environment, capture_output=True, text=True)
    assert ended.returncode == 0, ended.stdout[-3000:] + ended.stderr[-3000:]
    return ended.stdout


def pretrained(ids, columns, folder):
    """Two columns, with a prompt, and windows of three pieces."""
    change(write_encoder(folder) / "sentence_bert_config.json", {"max_seq_length": 6})
    change(folder / "1_Pooling/config.json", {"pooling_mode": ["mean", "max", "lasttoken"]})
    add_dense(folder, pooled=3, width=4)
    kinds, options = ("words", "sentences", "document", "blocks"), {"columns": 2, "prompt": "tea "}
    encoder = layers.PretrainedEncoder.from_preset(
        folder, vectors=kinds, max_tokens=4, last_tokens=1, **options
    )
    words, sentences, *pooled = encoder(ids, columns)
    return [
        layers.WordAttention()(layers.WordAttention()(words)),
        layers.SelfInteractionAttention()(sentences),
        *(keras.layers.Flatten()(each) for each in pooled),
    ]


def every_layer(folder):
    ids = keras.Input((None, None), dtype="int32", name="token_ids")
    numbers = keras.Input((2,), name="numeric")
    sentences = BiLSTM(2)(layers.SentenceEncoder(6, 4, 3)(ids))
    columns = keras.Input((None,), dtype="int32", name="sentence_columns")
    parts = [
        *pretrained(ids, columns, folder),
        *(
            layers.SelfInteractionAttention(way)(sentences)
            for way in ("max", "average", "attention")
        ),
        layers.WordAttention()(sentences),
        SequenceEncoder(6, 4, 3)(ids),
        MeanWordVector(6, 4)(ids),
        keras.layers.Dense(2)(layers.NumericProjection([[1, 2, 0], [0, 3, 4]])(numbers)),
    ]
    inputs = {"token_ids": ids, "sentence_columns": columns, "numeric": numbers}
    model = keras.Model(inputs, keras.layers.Concatenate()(parts))
    randomise(model)
    return model


@pytest.mark.parametrize(
    ("backend", "names"),
    [
        ("jax", []),
        pytest.param("jax", NEURAL[::4], marks=pytest.mark.full),
        pytest.param("torch", NEURAL, marks=pytest.mark.full),
    ],
)
def test_it_agrees_with_tensorflow_and_trains_models_that_move_back(backend, names, tmp_path):
    model = every_layer(tmp_path / "encoder")
    model.save(tmp_path / "layers.keras")
    found = json.loads(run_on(backend, "tests.backends.trial", tmp_path, *names))
    assert not found["imported_tensorflow"]
    assert_allclose(found["layers"], outputs_and_gradients(model), atol=1e-4)
    for name in names:
        probabilities = np.array(found[name]["probabilities"])
        assert probabilities.argmax(axis=1).tolist() == [0, 1] * 12
        moved = keras.saving.load_model(tmp_path / f"{name}.keras", compile=False)
        inputs = {"token_ids": np.int32(found[name]["token_ids"])}
        assert_allclose(moved(inputs), probabilities, atol=1e-4)
        assert backend != "jax" or found[name]["shapes"] == 2  # 8 or 16 sentences of 8 words


@pytest.mark.parametrize("backend", ["jax", "torch"])
@pytest.mark.full
def test_the_layers_keep_their_contract(backend):
    options = ["-q", "--noconftest", "-p", "no:cacheprovider"]
    assert " passed" in run_on(backend, "pytest", *options, "tests/layers/test_contract.py")
