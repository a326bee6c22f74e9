"""Brings the parts of an older folder up to the present format, in memory."""

import re
from pathlib import PureWindowsPath
from typing import Any

import numpy as np

from keras_sam.features.distribution import PERCENTS, Distribution
from keras_sam.features.profile import PROFILE, Profile
from keras_sam.runtime.older.options import upgraded_options

_HUB_NAME = re.compile(r"\w[\w.-]*/[\w.-]+")


def upgraded_description(description: dict[str, Any]) -> dict[str, Any]:
    """`description` is the content of `model.json`."""
    record = dict(description["training"])
    options = upgraded_options(record["chosen_settings"] | {"encoder": record.get("encoder")})
    record |= {"encoder": options.pop("encoder"), "chosen_settings": options}
    if "ngram" in (validation := record["validation"] or {}):
        record["validation"] = {"baseline": validation["ngram"]} | validation
        del record["validation"]["ngram"]
    for member in record.get("members", ()):
        if member["name"] == "the encoder" and member.get("weight"):
            # Only the account of the member named it.
            name = member["how"].partition(" reads ")[0]
            name = name if _HUB_NAME.fullmatch(name) else PureWindowsPath(name).name
            record["encoder_used"] = {"name": name, "revision": None}
    columns = description["columns"] | {"dates": description["columns"].get("dates", [])}
    return {"extras": []} | description | {"training": record, "columns": columns}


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
