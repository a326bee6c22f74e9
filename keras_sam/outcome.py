"""What a training chose and how well it did, in words."""

from typing import Any

METRIC_NAMES = {"accuracy": "accuracy", "macro_f1": "macro-F1"}


def outcome(record: dict[str, Any]) -> list[str]:
    """`record` is a bundle's."""
    lines = [f"Chose {name}: {_spelled(value)}" for name, value in record["choices"].items()]
    if validation := record["validation"]:
        line = (
            f"Validation {METRIC_NAMES[validation['metric']]} on {validation['rows']:,} rows: "
            f"{validation['score']:.3f}"
        )
        baseline = validation.get("ngram")
        lines.append(line if baseline is None else f"{line} (ngram baseline: {baseline:.3f})")
    else:
        lines.append("No rows were held out, so there is no validation score.")
    return lines


def _spelled(value: Any) -> str:
    if isinstance(value, dict):
        return ", ".join(f"{name} {_spelled(each)}" for name, each in value.items())
    if isinstance(value, list):
        return ", ".join(map(_spelled, value)) or "none"
    return f"{value:.3g}" if isinstance(value, float) else str(value)
