"""What a training chose and how well it did, in words."""

from typing import Any

METRIC_NAMES = {"accuracy": "accuracy", "macro_f1": "macro-F1", "r2": "R²"}
_RANKS_SHOWN = 20


def outcome(record: dict[str, Any]) -> list[str]:
    """`record` is a predictor's."""
    choices = dict(record["choices"])
    lines = _selection(choices.pop("selection")) if "selection" in choices else []
    lines += [f"Chose {name}: {_spelled(value)}" for name, value in choices.items()]
    if len(members := record.get("members", ())) > 1:
        lines += map(_member, members)
    if validation := record["validation"]:
        how = "Cross-validated" if validation.get("cross_validated") else "Validation"
        line = (
            f"{how} {METRIC_NAMES[validation['metric']]} on {validation['rows']:,} rows: "
            f"{validation['score']:.3f}"
        )
        if "interval" in validation:
            line += ", 95% interval {:.3f} to {:.3f}".format(*validation["interval"])
        baseline = validation.get("ngram")
        lines.append(line if baseline is None else f"{line} (ngram baseline: {baseline:.3f})")
        if validation.get("before_tuning"):
            lines.append("That is with the encoder untuned, since tuning needed every row.")
    else:
        lines.append("No rows were held out, so there is no validation score.")
    if rate := record.get("rows_per_second"):
        lines.append(f"It predicts about {float(f'{rate:.2g}'):,g} rows a second on this machine.")
    return lines


def _member(member: dict[str, Any]) -> str:
    if "skipped" in member:
        return f"Skipped {member['name']}: {member['skipped']}."
    if not member["weight"]:
        return f"Left out {member['name']}, which did not help on held-out rows."
    how = f": {member['how']}" if member.get("how") else ""
    return f"Used {member['name']}, with weight {member['weight']:.2f}{how}."


def _selection(selection: dict[str, Any]) -> list[str]:
    """The top of the ranking of numeric columns, and where it was cut."""
    ranking, kept = list(selection["chi_squared"].items()), len(selection["kept"])
    scores = selection["scores"]
    lines = [f"Kept {kept} of {len(ranking)} numeric columns, ranked by chi-squared:"]
    for rank, (name, statistic) in enumerate(ranking, 1):
        if rank <= _RANKS_SHOWN or rank in (kept, kept + 1):
            verdict = "kept" if rank <= kept else "dropped"
            lines.append(f"{rank:>5} {statistic:>10,.1f}  {verdict:<7}  {name}")
        elif lines[-1].strip() != "...":
            lines.append("  ...")
    lines.append(
        f"In selection, validation {METRIC_NAMES[selection['metric']]} was "
        f"{scores[str(kept)]:.3f} with those, {scores['0']:.3f} with none and "
        f"{scores[str(len(ranking))]:.3f} with all."
    )
    return lines


def _spelled(value: Any) -> str:
    if isinstance(value, dict):
        return ", ".join(f"{name} {_spelled(each)}" for name, each in value.items())
    if isinstance(value, list):
        return ", ".join(map(_spelled, value)) or "none"
    return f"{value:.3g}" if isinstance(value, float) else str(value)
