"""Classify documents that come with numbers."""

import importlib
from typing import TYPE_CHECKING, Any

from keras_sam.errors import KerasSamError

if TYPE_CHECKING:
    from keras_sam import export, layers, models, optimizers, sample_data, spark
    from keras_sam.analysis.comparison import compare
    from keras_sam.classifier import DocumentClassifier, load
    from keras_sam.estimator.auditing import audit
    from keras_sam.regressor import DocumentRegressor
    from keras_sam.training.descent.datasets import make_dataset

__version__ = "0.1.0"
__all__ = [
    "DocumentClassifier",
    "DocumentRegressor",
    "KerasSamError",
    "audit",
    "compare",
    "export",
    "layers",
    "load",
    "make_dataset",
    "models",
    "optimizers",
    "sample_data",
    "spark",
]
_HOMES = {
    "DocumentClassifier": "classifier",
    "DocumentRegressor": "regressor",
    "load": "classifier",
    "audit": "estimator.auditing",
    "compare": "analysis.comparison",
    "make_dataset": "training.descent.datasets",
}


def __getattr__(name: str) -> Any:
    """Import on first use: TensorFlow takes seconds to load, and `--help` must not wait for it."""
    if name in _HOMES:
        return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)
    if name in __all__:
        return importlib.import_module(f"{__name__}.{name}")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
