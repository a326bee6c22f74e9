"""The classes of a task, and the way back from a model's decisions to the user's labels."""

from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from keras_sam.cells import category_of, listed, quoted
from keras_sam.errors import KerasSamError, suggestion


@dataclass(frozen=True)
class LabelSet:
    """`form` is how multi-label targets were given: "lists", "matrix", "frame" or "sparse"."""

    classes: tuple[Any, ...]
    names: tuple[str, ...]
    multi_label: bool = False
    separator: str = ";"
    form: str = "lists"

    def to_json(self) -> dict[str, Any]:
        return asdict(self) | {"classes": list(self.classes), "names": list(self.names)}

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "LabelSet":
        fields: dict[str, Any] = {key: tuple(stored[key]) for key in ("classes", "names")}
        return cls(**stored | fields)

    def decode(self, decisions: np.ndarray) -> Any:
        """Class ids (n,) or a boolean matrix (n, k) as labels, in the form that y had."""
        if not self.multi_label:
            kind = object if isinstance(self.classes[0], str) else None
            return np.array(self.classes, dtype=kind)[np.asarray(decisions, dtype=np.intp)]
        if self.form == "lists":
            return [[self.classes[i] for i in np.flatnonzero(row)] for row in decisions]
        matrix = np.asarray(decisions).astype(int)
        if self.form == "frame":
            return pd.DataFrame(matrix, columns=list(self.classes))
        return sparse.csr_matrix(matrix) if self.form == "sparse" else matrix

    def texts(self, decisions: np.ndarray) -> list[str]:
        """Each row's label as text; several are joined by the separator."""
        names = np.array(self.names, dtype=object)
        if not self.multi_label:
            return names[np.asarray(decisions, dtype=np.intp)].tolist()
        return [self.separator.join(names[row]) for row in np.asarray(decisions, dtype=bool)]

    def find(self, label: Any) -> int:
        """The class id of a label in any of its spellings, or -1."""
        key = category_of(label)
        return self._ids.get(key, self._truth_ids.get(key.lower(), -1))

    def index(self, label: Any) -> int:
        if (found := self.find(label)) < 0:
            raise KerasSamError(
                f"{quoted(label)} is not one of the classes.{suggestion(str(label), self.names)} "
                f"They are {listed(self.names, 30)}."
            )
        return found

    @cached_property
    def _ids(self) -> dict[str, int]:
        return {category_of(name): i for i, name in enumerate(self.names)}

    @cached_property
    def _truth_ids(self) -> dict[str, int]:
        """Each format spells booleans in its own way: True, true, TRUE."""
        if sorted(name.lower() for name in self.names) != ["false", "true"]:
            return {}
        return {name.lower(): i for i, name in enumerate(self.names)}
