"""Which of its equivalent graphs a layer traces. All of them read the same weights."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from enum import Enum

import keras

# Other back ends compute on the padded grid, with `keras.ops` alone.
ON_TENSORFLOW = keras.config.backend() == "tensorflow"


class Form(Enum):
    PACKED = "packed"  # real tokens only, in core TensorFlow ops
    STOCK = "stock"  # Keras's own LSTM on the real sentences, which is cuDNN on a GPU
    PORTABLE = "portable"  # TFLite's builtin ops only


_forced: ContextVar[Form | None] = ContextVar("form", default=None)


@contextmanager
def traced_as(form: Form) -> Iterator[None]:
    token = _forced.set(form)
    try:
        yield
    finally:
        _forced.reset(token)


def current_form(training: bool | None = False) -> Form:
    if form := _forced.get():
        return form
    # Only training may use cuDNN, so that no export is ever tied to a GPU.
    return Form.STOCK if training and tracing_for_gpu() else Form.PACKED


def tracing_for_gpu() -> bool:
    """False in an export, which forces a form and is meant for any machine."""
    import tensorflow as tf

    return _forced.get() is None and bool(tf.config.get_visible_devices("GPU"))
