"""Building a model by name."""

from contextlib import nullcontext
from typing import Any

import keras

from keras_sam import catalog
from keras_sam.errors import KerasSamError
from keras_sam.features.vectors import load_vectors
from keras_sam.layers import Preprocessor
from keras_sam.members.roster import NETWORKS
from keras_sam.tasks import Regression, Task, classification_task, is_regression
from keras_sam.training.joining import join
from keras_sam.training.spec import ModelSpec, seeded


def names() -> list[str]:
    """The zoo's models. `build` accepts all but `auto`."""
    return list(catalog.ZOO)


def build(
    name: str,
    preprocessor: Preprocessor,
    num_classes: int | None = None,
    *,
    task: str = "classification",
    multi_label: bool = False,
    vectors: Any = None,
    **settings: Any,
) -> keras.Model:
    """A new, uncompiled model from the adapted preprocessor's dict to probabilities, or a number.

    Args:
        name: One of `names()` but `auto`. A preprocessor's `encoder` reads the words for
            `text_han` and `text_sam_*`.
        num_classes: The number of outputs. A regression needs none.
        task: With `"regression"`, one linear output, `(batch, 1)`. It learns best where the
            targets have a mean near 0 and a deviation near 1.
        multi_label: A sigmoid for each label in place of one softmax.
        vectors: Word vectors to start from: a file, a gensim download name or `KeyedVectors`.
        **settings: Any setting, such as `units=64` or `paper=True`. Those that concern splitting
            text or training have no effect here.
    """
    if name == catalog.DEFAULT_MODEL:
        raise KerasSamError(
            '"auto" is made by its training, so it cannot be built. Use DocumentClassifier and its '
            f"model_, or build one of {', '.join(NETWORKS)}."
        )
    reads_pieces = name in catalog.TAKE_AN_ENCODER
    resolved = catalog.settings_for(name, settings, preprocessor.encoder if reads_pieces else None)
    predicted = _task(task, num_classes, multi_label)
    preprocessor.check_adapted()
    source = vectors if isinstance(vectors, str) else None
    if source == "corpus":
        raise KerasSamError(
            'vectors="corpus" needs the training text, which build() does not see. Use '
            "DocumentClassifier, or pass vectors that you trained with gensim."
        )
    loaded = None if vectors is None or source == "none" else load_vectors(vectors)
    spec, inputs = ModelSpec(preprocessor, predicted, resolved, loaded), preprocessor.make_inputs()
    with nullcontext() if settings.get("seed") is None else seeded(resolved.seed):
        return join(predicted, inputs, [NETWORKS[name].build(spec, inputs)], name)


def _task(word: str, num_classes: int | None, multi_label: bool) -> Task:
    if is_regression(word, multi_label):
        if num_classes not in (None, 1):
            raise KerasSamError(f"A regression has one output. Drop num_classes={num_classes}.")
        return Regression()
    if num_classes is None or num_classes < (1 if multi_label else 2):
        raise KerasSamError(f"A classifier needs at least two classes. Received: {num_classes}.")
    ids = range(num_classes)
    return classification_task(ids, list(map(str, ids)), multi_label)
