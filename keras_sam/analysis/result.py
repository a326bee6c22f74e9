"""What an analysis returns to Python."""

import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from keras_sam.errors import KerasSamWarning
from keras_sam.tasks.scoring.scorer import Listing


class Result(dict[str, Any]):
    """The object that the command's `--json` prints. A notebook shows it as tables."""

    def __init__(self, figures: Mapping[str, Any], listings: Sequence[Listing]) -> None:
        super().__init__(figures)
        self.listings = listings

    def _repr_html_(self) -> str:
        from keras_sam.analysis.reports import render

        return render("listings.html", listings=self.listings, warnings=self.get("warnings", ()))


@contextmanager
def recorded_warnings() -> Iterator[list[str]]:
    """Afterwards the list holds what the user was warned of, so that a result can repeat it."""
    messages: list[str] = []
    try:
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always", KerasSamWarning)
            yield messages
    finally:
        ours = (str(each.message) for each in caught if each.category is KerasSamWarning)
        messages += dict.fromkeys(ours)
        for each in caught:
            warnings.warn_explicit(each.message, each.category, each.filename, each.lineno)
