"""What a training chose and how well it did, in words."""

from typing import Any

from keras_sam.tasks.metrics import METRICS

_RANKS_SHOWN = 20
_SLOW = 1_000  # rows a core-second


def outcome(record: dict[str, Any]) -> list[str]:
    """`record` is a predictor's."""
    choices = dict(record["choices"])
    lines = _selection(choices.pop("selection")) if "selection" in choices else []
    lines += [f"Chose {name}: {_spelled(value)}" for name, value in choices.items()]
    if len(members := record.get("members", ())) > 1:
        lines += map(_member, members)
    lines += _validation(record["validation"]) if record["validation"] else _no_score(record)
    if agreement := record.get("agreement"):
        what = "R² against" if agreement["metric"] == "r2" else "Agreement with"
        rows = f"{agreement['rows']:,} rows that it did not learn"
        lines.append(f"{what} the teacher on {rows}: {_estimate(agreement)}")
    if rate := record.get("rows_per_core_second"):
        lines.append(f"It predicts about {float(f'{rate:.2g}'):,g} rows a core-second here.")
        if rate < _SLOW and not record.get("teacher"):
            lines += [
                "For a much quicker model, let this one teach it: "
                "train --teacher DIR --unlabeled DATA.",
                "With --model ngram, that student is quicker still, and less accurate.",
            ]
    return lines


def _validation(validation: dict[str, Any]) -> list[str]:
    how = "Cross-validated" if validation.get("cross_validated") else "Validation"
    title = METRICS[validation["metric"]].title
    line = f"{how} {title} on {validation['rows']:,} rows: {_estimate(validation)}"
    constant = "one number" if METRICS[validation["metric"]].for_numbers else "commonest class"
    beside = {"ngram baseline": validation.get("baseline"), constant: validation.get("majority")}
    known = [f"{name}: {_figure(value)}" for name, value in beside.items() if value is not None]
    lines = [f"{line} ({'; '.join(known)})" if known else line]
    if "macro_f1" in validation:
        lines.append(
            f"The classes are uneven. Macro-F1, in which each counts the same, is "
            f"{validation['macro_f1']:.3f}."
        )
    reasons = ["fewer rows"] * bool(validation.get("cross_validated") or validation.get("refitted"))
    reasons += ["the encoder untuned"] * bool(validation.get("before_tuning"))
    reasons += [f"no {name}" for name in validation.get("without", ())]
    if reasons:
        lines.append(f"That errs low, since it comes from fits with {' and '.join(reasons)}.")
    elif "without" in validation:
        lines.append("That is this model's score, with each row left out of the choices for it.")
    return lines


def _no_score(record: dict[str, Any]) -> list[str]:
    if record.get("rows") == 0:
        return [
            "No row has a label, so there is no score, and the confidence is not calibrated.",
            "For both, label the rows that `keras-sam suggest` picks, and train again.",
        ]
    if record.get("teacher"):
        return ["Too few labelled rows are new to the teacher, so there is no validation score."]
    return ["Too few rows could be held out, so there is no validation score."]


def _estimate(figures: dict[str, Any]) -> str:
    if "interval" not in figures:
        return _figure(figures["score"])
    low, high = map(_figure, figures["interval"])
    return f"{_figure(figures['score'])}, 95% interval {low} to {high}"


def _figure(value: float) -> str:
    if abs(value) >= 1000:
        return f"{value:,.0f}"
    return f"{value:.2g}" if 0 < value < 0.01 else f"{value:.3f}"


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
        f"In selection, held-out {METRICS[selection['metric']].title} was "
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
