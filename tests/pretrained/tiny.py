"""A tiny backbone with random weights, saved as a KerasHub preset."""

import string

import keras
import pytest

from tests.samples import tickets

keras_hub = pytest.importorskip("keras_hub", reason="needs the extra `pretrained`")

SPECIAL = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"]
WIDTH = 16


def pieces():
    """Long words are left out, so that they fall into pieces."""
    words = tickets()["text"].str.lower().str.findall("[a-z]{2,7}").explode().tolist()
    letters = string.ascii_letters + string.digits
    endings = [f"##{ending}" for ending in [*letters, "ing", "ed"]]
    return [*SPECIAL, *sorted({*words, "good", "bad"}), *letters, *string.punctuation, *endings]


def save_preset(folder, family="Bert", lowercase=True):
    keras.utils.set_random_seed(0)
    vocabulary = pieces()
    backbone = getattr(keras_hub.models, f"{family}Backbone")(
        len(vocabulary), 1, 2, WIDTH, 32, max_sequence_length=64
    )
    backbone.save_to_preset(folder)
    tokenizer = getattr(keras_hub.models, f"{family}Tokenizer")
    tokenizer(vocabulary, lowercase=lowercase).save_to_preset(folder)
    return folder
