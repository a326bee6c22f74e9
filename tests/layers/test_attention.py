import numpy as np
import pytest
from gensim.models import KeyedVectors
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from keras_sam import KerasSamError
from keras_sam.layers import NumericProjection, SelfInteractionAttention, WordAttention
from tests.layers.reference import interactions, one_way_action, randomise

H = np.random.default_rng(1).normal(size=(3, 5, 4)).astype("float32")
MASK = np.array([[1, 1, 1, 1, 1], [1, 0, 1, 1, 0], [0, 0, 0, 0, 0]], bool)


def test_word_attention_follows_the_equations():
    layer = WordAttention(units=3)
    layer.build(H.shape)
    weights = randomise(layer)
    pooled, scores = map(np.array, layer(H, mask=MASK, return_attention_scores=True))
    for row in (0, 1):
        expected, expected_scores = one_way_action(H[row, MASK[row]], *weights)
        assert_allclose(pooled[row], expected, atol=1e-5)
        assert_allclose(scores[row, MASK[row]], expected_scores, atol=1e-6)
    assert not scores[~MASK].any()
    assert not pooled[2].any()


def test_word_attention_pools_the_last_axis_but_one_at_any_rank():
    layer = WordAttention()
    assert_allclose(layer(H[None], mask=MASK[None])[0], layer(H, mask=MASK), atol=1e-6)


@pytest.mark.parametrize("scale", [True, False])
@pytest.mark.parametrize("aggregation", ["average", "max", "attention", None])
def test_self_interaction_follows_the_equations(aggregation, scale):
    layer = SelfInteractionAttention(aggregation, units=6, scale=scale)
    layer.build(H.shape)
    kernel, bias, *pooling = randomise(layer)
    output, scores = map(np.array, layer(H, mask=MASK, return_attention_scores=True))
    for row in (0, 1):
        real = MASK[row]
        c, expected_scores = interactions(H[row, real], kernel, bias, scale)
        if aggregation == "attention":
            expected = one_way_action(c, *pooling)[0]
        else:
            expected = {"average": c.mean(axis=0), "max": c.max(axis=0), None: c}[aggregation]
        assert_allclose(output[row] if aggregation else output[row, real], expected, atol=1e-5)
        assert_allclose(scores[row][np.ix_(real, real)], expected_scores, atol=1e-6)
        assert scores[row].sum() == pytest.approx(real.sum(), abs=1e-5)
    assert not output[2].any()


@settings(max_examples=25)
@given(
    kind=st.sampled_from(["word", "average", "max", "attention"]),
    mask=st.lists(st.booleans(), min_size=1, max_size=8).filter(any),
    filler=st.sampled_from([0.0, 1e30, np.nan]),
)
def test_whatever_the_padding_holds_changes_nothing(kind, mask, filler):
    layer = WordAttention() if kind == "word" else SelfInteractionAttention(kind)
    mask = np.array([mask])
    h = np.random.default_rng(0).normal(size=(*mask.shape, 4)).astype("float32")
    padded = np.where(mask[..., None], h, np.float32(filler))
    assert_allclose(layer(padded, mask=mask), layer(h[:, mask[0]]), atol=1e-5)


@pytest.mark.parametrize(
    ("combine", "expected"),
    [("average", [[3, 5], [0, -2]]), ("concatenate", [[6, 8, 0, 2], [0, 0, 0, -4]])],
)
def test_projection_is_each_value_times_its_unit_vector(combine, expected):
    layer = NumericProjection([[3, 4], [0, 0.5]], combine)
    assert_allclose(layer(np.array([[10, 2], [np.nan, -4]], "float32")), expected, atol=1e-6)


def test_projection_takes_its_directions_from_the_words_of_each_name():
    vectors = KeyedVectors(2)
    vectors.add_vectors(["review", "stars", "price"], np.array([[6, 0], [0, 8], [0, -1]], "f"))
    layer = NumericProjection.from_names(["reviewStars", "price"], vectors, combine="concatenate")
    assert_allclose(layer(np.array([[5.0, 2.0]])), [[3, 4, 0, -2]], atol=1e-6)


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda: SelfInteractionAttention("sum"), "aggregation.*'sum'"),
        (lambda: SelfInteractionAttention()(H[0]), r"\(batch, n, d\).*\(5, 4\)"),
        (lambda: WordAttention(0), "units"),
        (lambda: NumericProjection([[1, 0], [0, 0]]), r"Rows \[1\]"),
        (lambda: NumericProjection([[1, 0]])(H[0]), r"\(batch, 1\).*\(5, 4\)"),
    ],
)
def test_mistakes_name_what_was_expected_and_received(mistake, message):
    with pytest.raises(KerasSamError, match=message):
        mistake()
