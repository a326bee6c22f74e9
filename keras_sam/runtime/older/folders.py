"""Brings the parts of an older folder up to the present format, in memory."""

from typing import Any

import numpy as np

from keras_sam.features.distribution import PERCENTS, Distribution
from keras_sam.features.profile import PROFILE, Profile


def upgraded_description(description: dict[str, Any]) -> dict[str, Any]:
    """`description` is the content of `model.json`."""
    return {"extras": []} | description  # Format 1 had none.


def upgraded_extras(extras: dict[str, Any]) -> dict[str, Any]:
    if PROFILE not in extras:
        return extras
    profile = extras[PROFILE]
    columns = {name: _column(summary) for name, summary in profile["columns"].items()}
    predictions = _column(profile["predictions"])
    return extras | {PROFILE: profile | {"columns": columns, "predictions": predictions}}


def _column(summary: Profile) -> Profile:
    """Format 2 held 101 quantiles, and every category with its case."""
    summary, rows = dict(summary), summary["rows"] - summary.get("missing", 0)
    for old, new in (("quantiles", "numbers"), ("lengths",) * 2, ("familiarity",) * 2):
        if isinstance(summary.get(old), list):
            quantiles = np.array(summary.pop(old))
            values = np.quantile(quantiles, (np.arange(rows) + 0.5) / rows, method="nearest")
            summary[new] = Distribution.around(quantiles[PERCENTS].tolist(), values).to_json()
    if isinstance(summary.get("counts"), dict):
        counts = {value: count for value, count in summary["counts"].items() if count > 1}
        summary |= {"counts": counts, "rare": rows - sum(counts.values()), "cased": True}
    return summary
