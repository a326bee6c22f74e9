"""What an analysis returns to Python."""

from collections.abc import Mapping, Sequence
from typing import Any

from keras_sam.tasks.scoring.scorer import Listing


class Result(dict[str, Any]):
    """The object that the command's `--json` prints. A notebook shows it as tables."""

    def __init__(self, figures: Mapping[str, Any], listings: Sequence[Listing]) -> None:
        super().__init__(figures)
        self.listings = listings

    def _repr_html_(self) -> str:
        from keras_sam.analysis.reports import render

        return render("listings.html", listings=self.listings, warnings=self.get("warnings", ()))
