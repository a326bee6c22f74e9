import keras
import numpy as np
import pytest

from keras_sam import KerasSamError
from keras_sam.layers import DocumentVectorizer
from keras_sam.layers.graph.forms import Form, traced_as
from keras_sam.settings import Settings
from keras_sam.training.keras_hub.frozen import StateCache
from keras_sam.training.keras_hub.preset import load_pretrained
from tests.pretrained.tiny import WIDTH, keras_hub, save_preset

SHORT_CHUNKS = Settings(chunk_tokens=8, max_words=4)
TEXTS = ["Hello. The PARCEL isn't tracking, Dr. Brown!", "Charged $3.50 (twice)? ☃", "a-b@c.com"]


def vectorizer_of(encoder):
    return DocumentVectorizer(
        tokenizer="wordpiece", rules=encoder.rules, vocabulary=encoder.vocabulary
    )


@pytest.mark.parametrize(("family", "lowercase"), [("Bert", True), ("DistilBert", False)])
def test_pieces_and_states_are_those_of_the_backbone(tmp_path, family, lowercase):
    preset = str(save_preset(tmp_path, family, lowercase))
    encoder, tokenizer = load_pretrained(preset), keras_hub.tokenizers.Tokenizer.from_preset(preset)
    backbone, vectorizer = keras_hub.models.Backbone.from_preset(preset), vectorizer_of(encoder)
    expected = []
    for text in TEXTS:
        ids = np.array([[2, *np.array(tokenizer(text)), 3]])
        inputs = {"token_ids": ids, "padding_mask": np.ones_like(ids)}
        if family == "Bert":
            expected.append(backbone(inputs | {"segment_ids": 0 * ids})["sequence_output"][0, 1:-1])
        else:
            expected.append(backbone(inputs)[0, 1:-1])
    grid = vectorizer(TEXTS)
    assert np.array_equal(grid, vectorizer.tokenizer.encode(TEXTS).grid())
    assert vectorizer.tokenizer.encode(TEXTS).sentence_counts[0] == 2  # "Dr." ends nothing
    states = encoder.layer(Settings()).states(grid)
    np.testing.assert_allclose(states, np.concatenate(expected), atol=1e-5)


def test_padding_gaps_and_neighbours_change_nothing(preset):
    layer = load_pretrained(preset).layer(SHORT_CHUNKS)
    document = np.array([[9, 8, 7, 0], [6, 1, 0, 0], [11, 12, 13, 14], [15, 0, 0, 0]])
    batch = np.zeros((3, 6, 7), np.int32)
    batch[0] = 20
    batch[0, :, 4:] = 0
    batch[2][np.ix_([0, 2, 3, 5], [1, 2, 4, 6])] = document
    alone = layer(document[None])
    pooled, scores = layer(batch, return_attention_scores=True)
    np.testing.assert_allclose(pooled.numpy()[2, [0, 2, 3, 5]], alone[0], atol=1e-5)
    real = batch.any(axis=2)
    assert np.array_equal(layer.compute_mask(batch), real)
    assert not pooled.numpy()[~real].any() and not scores.numpy()[batch == 0].any()
    np.testing.assert_allclose(scores.numpy().sum(axis=2), real, atol=1e-5)


def test_a_batch_without_words_gives_zeros(preset):
    ids = keras.Input((None, None), dtype="int32")
    model = keras.Model(ids, load_pretrained(preset).layer(SHORT_CHUNKS)(ids))
    assert np.array_equal(model.predict_on_batch(np.zeros((2, 1, 1))), np.zeros((2, 1, WIDTH)))


def test_a_document_that_the_cache_lacks_is_computed(preset, tmp_path):
    layer, ids = load_pretrained(preset).layer(SHORT_CHUNKS), np.array([[[9, 8, 7]]], np.int32)
    expected = layer(ids)
    layer.recall = StateCache(tmp_path / "states", WIDTH, {})
    assert np.array_equal(layer(ids), expected)


def test_the_portable_form_points_to_distillation(preset):
    layer = load_pretrained(preset).layer(SHORT_CHUNKS)
    with traced_as(Form.PORTABLE), pytest.raises(KerasSamError, match=r"TFLite.*--teacher"):
        layer(np.ones((1, 1, 1), np.int32))


def test_a_sentence_must_fit_in_a_chunk(preset):
    with pytest.raises(KerasSamError, match=r"max_words=63 .* chunk of 64"):
        load_pretrained(preset).layer(Settings(max_words=63))


def test_an_unknown_preset_gets_a_suggestion():
    with pytest.raises(KerasSamError, match='Did you mean "bert_tiny_en_uncased"'):
        load_pretrained("bert_tiny_en_uncasd")


def test_a_failed_download_is_explained(monkeypatch):
    def unreachable(**_):
        raise ConnectionError("No route.")

    monkeypatch.setattr("huggingface_hub.hf_hub_download", unreachable)
    with pytest.raises(KerasSamError, match=r"cannot be loaded: No route\. .* network"):
        load_pretrained("hf://some/model")


def test_a_folder_without_a_preset_is_refused(tmp_path):
    with pytest.raises(KerasSamError, match=r"cannot be loaded.*config\.json"):
        load_pretrained(tmp_path)


@pytest.mark.parametrize("family", ["roberta", "bert"])
def test_an_encoder_without_word_pieces_is_refused(tmp_path, family):
    (tmp_path / "config.json").write_text(f'{{"model_type": "{family}"}}')
    (tmp_path / "tokenizer_config.json").write_text('{"do_lower_case": true}')
    with pytest.raises(KerasSamError, match="has no WordPiece vocabulary"):
        load_pretrained(tmp_path)
