"""scikit-learn's `cross_val_predict` replaces labels by their places before it calls `fit`."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from keras_sam.errors import KerasSamError, warn

_BY_CLASS = ("class_descriptions", "class_weight")


def for_numbered_classes(chosen: dict[str, Any], X: Any, y: Any) -> dict[str, Any]:
    """The settings with places for names, if `y` is 0, 1, 2 and they name other things."""
    maps = {name: chosen[name] for name in _BY_CLASS if isinstance(chosen[name], Mapping)}
    given = {key for each in maps.values() for key in each}
    are_names = all(isinstance(key, str) and not key.strip().isdigit() for key in given)
    if not (given and are_names and isinstance(y, np.ndarray) and y.dtype.kind == "i"):
        return chosen
    if y.ndim != 1 or not np.array_equal(places := np.unique(y), np.arange(len(places))):
        return chosen
    names = sorted(given) if len(given) == len(places) else _names_beside(X, y, given)
    warn(f"y has numbers for labels, so the classes are taken as {dict(enumerate(names))}.")
    return chosen | {
        setting: {names.index(name): value for name, value in each.items()}
        for setting, each in maps.items()
    }


def _names_beside(X: Any, y: np.ndarray, given: set[str]) -> list[str]:
    """From a column of `X` that `y` is the numbered form of."""
    for name in getattr(X, "columns", ()):
        names, places = np.unique(np.array(list(map(str, X[name]))), return_inverse=True)
        if given <= set(names) and np.array_equal(places, y):
            return names.tolist()
    raise KerasSamError(
        f"y has numbers for labels, as in cross_val_predict, so it cannot be told which is "
        f'"{min(given)}". Name every class in the settings, or name them by their numbers.'
    )
