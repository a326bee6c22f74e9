"""`--like`: a training's flags from an earlier model, under those that were typed."""

from collections.abc import Mapping
from typing import Any

import click
from click.core import ParameterSource

from keras_sam import catalog
from keras_sam.cli import modelling, options
from keras_sam.cli.options import Flags
from keras_sam.progress import note

option = click.option(
    "--like",
    type=options.PATH,
    metavar="DIR",
    help="Take the columns, reading options and settings from this model. Flags beside it win.",
)
_FEATURES = ("text", "numeric", "categorical", "dates")
_COLUMN_FLAGS = (*_FEATURES, "label", "ignore")


def completed(flags: Flags) -> tuple[Flags, dict[str, Any]]:
    """The flags and the chosen settings, with whatever the model of `--like` adds."""
    if not flags["like"]:
        return flags, modelling.chosen_settings(flags)
    from keras_sam.runtime.folder import read_readers
    from keras_sam.runtime.manifest import read

    description, source = read(flags["like"]), click.get_current_context().get_parameter_source
    typed = {
        name: value for name, value in flags.items() if source(name) != ParameterSource.DEFAULT
    }
    record = description["training"]
    # They are checked against the model's name once that is known.
    chosen = modelling.chosen_settings({name: flags[name] for name in flags.keys() - {"model"}})
    earlier = _roles(description, typed) | _modelling(record, typed.keys() | chosen.keys())
    _note_what_is_not_taken(record, flags)
    merged = flags | earlier | typed | {"readers": read_readers(flags["like"])}
    # An empty value takes an inherited flag away, as in --split "".
    merged |= {name: None for name, value in typed.items() if value == ""}
    chosen = record["chosen_settings"] | chosen
    catalog.settings_for(merged["model"], chosen, merged["encoder"])
    return merged, chosen


def _roles(description: Mapping[str, Any], typed: Flags) -> Flags:
    """The columns that the model came to use, so that "auto" does not choose anew."""
    from keras_sam.tables.source import folded

    labels, label = description.get("labels"), description["label_column"] or ()
    roles = {role: description["columns"].get(role, ()) for role in _FEATURES}
    roles["label"] = [label] if isinstance(label, str) else label
    if "label" not in typed:
        roles["task"] = None if labels else "regression"
        if labels and labels["multi_label"] and isinstance(label, str):
            roles["multi_label"] = labels["separator"]
    roles |= description["training"].get("flags", {})
    if "label" in typed:
        roles.pop("multi_label", None)
    roles.setdefault("ignore", ())

    values = [value for flag in _COLUMN_FLAGS for value in typed.get(flag, ())]
    values.append(typed.get("split", ""))
    taken = {folded(name) for value in values for name in (value, *value.split(","))}
    for flag in _COLUMN_FLAGS:
        roles[flag] = tuple(name for name in roles[flag] if folded(name) not in taken)
    return roles


def _modelling(record: Mapping[str, Any], typed: set[str]) -> Flags:
    flags = {name: record.get(name) for name in ("model", "vectors", "encoder")}
    if record.get("encoder_used") and not flags["encoder"] and not typed & {"model", "members"}:
        flags["encoder"] = "auto"  # It insists, so that an offline run does not get a lesser model.
    return flags


def _note_what_is_not_taken(record: Mapping[str, Any], flags: Flags) -> None:
    sources = {*record.get("also_learnt_from", ()), *["teacher"] * bool(record.get("teacher"))}
    if absent := sorted(f"--{name.replace('_', '-')}" for name in sources if not flags.get(name)):
        note(f"{flags['like']} also had {' and '.join(absent)}, which --like does not take.")
