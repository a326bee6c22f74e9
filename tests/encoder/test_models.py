from numpy.testing import assert_allclose

from keras_sam.export.probes import probe_rows
from keras_sam.runtime.numpy_network import NumpyNetwork
from tests.encoder.models import predictor
from tests.tiny_encoders import ENGLISH


def test_the_predictor_runs_it_in_numpy():
    english = predictor(ENGLISH)
    rows = probe_rows(english.preprocessor)
    assert isinstance(english.network, NumpyNetwork)
    expected = english.model(english.preprocessor(rows))
    assert_allclose(english.predict([rows]).probabilities, expected, atol=1e-5)
