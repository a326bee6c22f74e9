"""What `--paper` changes in TextSAM, and what training says about its device."""

import numpy as np
import pytest
import tensorflow as tf
from numpy.testing import assert_array_equal

import keras_sam
from keras_sam.errors import KerasSamWarning
from keras_sam.layers import DocumentVectorizer, Preprocessor
from keras_sam.training.descent import distribution


def test_forms_share_their_lemmas_id_in_python_in_the_graph_and_after_reloading():
    vectorizer = DocumentVectorizer(paper=True)
    vectorizer.adapt(["We loved the mice, and they loved us."])
    assert {"love", "mouse"} <= set(vectorizer.get_vocabulary()) - {"loved", "mice"}
    love, mouse = map(vectorizer.get_vocabulary().index, ("love", "mouse"))
    reloaded, texts = DocumentVectorizer.from_config(vectorizer.get_config()), ["Mice loves cats"]
    for ids in (reloaded(texts), reloaded.tokenizer.encode(texts).grid()):
        assert_array_equal(ids, np.array([[[mouse, love, 1]]]))


@pytest.mark.parametrize("paper", [False, True])
def test_recurrent_kernels_start_by_xaviers_rule_and_otherwise_orthogonal(paper):
    preprocessor = Preprocessor("text")
    preprocessor.adapt({"text": ["good tea", "bad tea"]})
    model = keras_sam.models.build("text_sam_max", preprocessor, 2, paper=paper)
    kernels = [weight.numpy() for weight in model.weights if weight.name == "recurrent_kernel"]
    assert len(kernels) == 4
    for kernel in kernels:
        assert np.allclose(kernel @ kernel.T, np.eye(50), atol=1e-4) != paper
        assert (np.abs(kernel).max() <= (6 / (50 + 200)) ** 0.5) == paper


def test_without_vectors_it_says_which_the_paper_used(capsys):
    classifier = keras_sam.DocumentClassifier(model="text_rnn", paper=True, epochs=1, units=2)
    classifier.fit(["good tea", "bad tea"] * 10, [1, 0] * 10)
    assert "GloVe's 200-dimensional" in capsys.readouterr().err


@pytest.mark.skipif(tf.config.list_physical_devices("GPU"), reason="needs a machine without a GPU")
def test_a_gpu_that_tensorflow_cannot_use_is_reported(monkeypatch, tmp_path, capsys):
    monkeypatch.setattr(distribution, "_NVIDIA_DRIVER", tmp_path)
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    with pytest.warns(KerasSamWarning, match=r"cannot use.*keras-sam\[gpu\]"):
        distribution.describe_device()
    assert "Training on the CPU." in capsys.readouterr().err
