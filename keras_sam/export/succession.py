"""Whether a model can take the place of a served version without failing its clients."""

from collections.abc import Collection, Mapping

from keras_sam.runtime.names import ACCEPTED


def what_would_break(
    version: int, before: Mapping[str, str], after: Mapping[str, str], lost_outputs: Collection[str]
) -> str | None:
    """`before` and `after` hold each input's dtype, in `version` and in its successor."""
    if before != after:
        return (
            f"This model's inputs ({_listed(after)}) differ from those of version {version} "
            f"({_listed(before)})."
        )
    if lost_outputs:
        hint = f" keras-sam threshold adds {ACCEPTED}." if ACCEPTED in lost_outputs else ""
        lost = ", ".join(sorted(lost_outputs))
        return f"This model lacks outputs that version {version} gives: {lost}.{hint}"
    return None


def _listed(inputs: Mapping[str, str]) -> str:
    return ", ".join(f"{name}: {inputs[name]}" for name in sorted(inputs))
