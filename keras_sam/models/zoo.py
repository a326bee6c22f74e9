"""Building a model by name."""

import pkgutil
import random
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import keras

from keras_sam import catalog
from keras_sam.errors import KerasSamError
from keras_sam.features.vectors import load_vectors
from keras_sam.layers import Preprocessor
from keras_sam.models.blueprint import Blueprint
from keras_sam.tasks import classification_task


def names() -> list[str]:
    """The names that `build` accepts."""
    return list(catalog.ZOO)


def build(
    name: str,
    preprocessor: Preprocessor,
    num_classes: int,
    *,
    multi_label: bool = False,
    vectors: Any = None,
    **settings: Any,
) -> keras.Model:
    """A new, uncompiled model from the adapted preprocessor's dict to probabilities.

    Args:
        name: One of `names()`.
        num_classes: The number of outputs.
        multi_label: A sigmoid for each label in place of one softmax.
        vectors: Word vectors to start from: a file, a gensim download name or `KeyedVectors`.
        **settings: Any setting, such as `units=64` or `paper=True`. Those that concern splitting
            text or training have no effect here.
    """
    resolved = catalog.settings_for(name, settings)
    if num_classes < (1 if multi_label else 2):
        raise KerasSamError(f"A classifier needs at least two classes. Received: {num_classes}.")
    preprocessor.check_adapted()
    source = vectors if isinstance(vectors, str) else None
    if source == "corpus":
        raise KerasSamError(
            'vectors="corpus" needs the training text, which build() does not see. Use '
            "DocumentClassifier, or pass vectors that you trained with gensim."
        )
    loaded = None if vectors is None or source == "none" else load_vectors(vectors)
    ids = range(num_classes)
    task = classification_task(ids, list(map(str, ids)), multi_label)
    blueprint = Blueprint(preprocessor, task, resolved, loaded)
    if settings.get("seed") is None:
        return _builder(name)(blueprint)
    return build_seeded(name, blueprint)


def build_seeded(model: Any, blueprint: Blueprint) -> keras.Model:
    """The named model, or that of the user's own function, with weights that follow the seed."""
    with _seeded(blueprint.settings.seed):
        if not callable(model):
            return _builder(model)(blueprint)
        built = model(blueprint.preprocessor, blueprint.num_classes, blueprint.multi_label)
        if not isinstance(built, keras.Model):
            raise KerasSamError(
                f"{catalog.name_of(model)} must return a keras.Model, but returned {built!r}."
            )
        shape = getattr(built(blueprint.preprocessor.make_inputs()), "shape", None)
    if shape is None or tuple(shape[1:]) != (blueprint.num_classes,):
        raise KerasSamError(
            f"The model from {catalog.name_of(model)} must return probabilities of shape "
            f"(batch, {blueprint.num_classes}), but returns {shape or 'several outputs'}."
        )
    return built


def _builder(name: str) -> Any:
    return pkgutil.resolve_name(f"keras_sam.models.{catalog.ZOO[name].builder}")


@contextmanager
def _seeded(seed: int) -> Iterator[None]:
    """Keras draws each layer's seed from `random`. The caller gets its own state back."""
    state = random.getstate()
    random.seed(seed)
    try:
        yield
    finally:
        random.setstate(state)
