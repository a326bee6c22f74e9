"""Each layer's forward pass in NumPy. Importing a module here registers its forms."""

from keras_sam.runtime.forms import attention, columns, encoder, evidence, stock, text  # noqa: F401
from keras_sam.runtime.forms.registry import FORMS, Result, form

__all__ = ["FORMS", "Result", "form"]
