"""The page on which a person tries the model. It is a plain form, and has no script."""

from collections.abc import Mapping
from functools import cache
from typing import Any, NamedTuple
from urllib.parse import parse_qsl, quote

import jinja2
import numpy as np

from keras_sam.explain import pages
from keras_sam.explain.explainer import explain
from keras_sam.export.names import FROM_STRINGS, input_names
from keras_sam.serving.protocol import Refusal
from keras_sam.serving.signatures import Tensors
from keras_sam.serving.versions import Version
from keras_sam.tables import Columns, limits

_LAYOUT = "form.layout"  # a hidden field; no input's name has a dot
_MOST_LABELS_EXPLAINED = 4


class Field(NamedTuple):
    column: str
    name: str
    role: str  # the name of the schema's field, such as "numeric"
    value: str
    choices: list[str]


def form_of(body: bytes) -> dict[str, str]:
    try:
        pairs = parse_qsl(body.decode(errors="replace"), max_num_fields=limits.COLUMNS + 1)
    except ValueError:
        raise Refusal("The form has too many fields.") from None
    return {name: value.replace("\r\n", "\n") for name, value in pairs}


def row_of(form: Mapping[str, str], version: Version) -> Tensors:
    """A submitted form, as the inputs of `from_strings`."""
    layout = _layout(version)
    if _left_over(form, version) or form.get(_LAYOUT, layout) != layout:
        raise Refusal(
            "The model has changed since you opened this page, and reads other columns now. Check "
            "the fields, and press Predict again.",
            409,
        )
    names = version.signatures[FROM_STRINGS].inputs
    return {name: np.array([form.get(name, "")], object) for name in names}


def answered(name: str, version: Version, form: Mapping[str, str], columns: Columns) -> str:
    """Of several predicted labels, each gets its own weights."""
    (first,) = explain(version.predictor, [columns])
    others = [label for label, _ in pages.likeliest(first) if label in first.predicted][1:]
    further = [
        explain(version.predictor, [columns], label)[0]
        for label in others[: _MOST_LABELS_EXPLAINED - 1]
    ]
    return render(name, version, form, explanation=first, further=further)


def render(name: str, version: Version, form: Mapping[str, str], **result: Any) -> str:
    schema, learnt = version.predictor.schema, version.predictor.preprocessing.learnt
    roles = {column: role for role, columns in schema.roles.items() for column in columns}
    choices = dict(zip(schema.categorical, map(sorted, learnt.categories), strict=True))
    fields = [
        Field(column, key, roles[column], form.get(key, ""), choices.get(column, []))
        for column, key in input_names(schema.columns).items()
    ]
    return _template().render(
        {"explanation": None, "error": None} | result,
        name=name,
        path=quote(name, safe=""),
        version=version.number,
        fields=fields,
        hidden={_LAYOUT: _layout(version)},
        left_over=_left_over(form, version),
    )


def _layout(version: Version) -> str:
    return " ".join(sorted(version.signatures[FROM_STRINGS].inputs))


def _left_over(form: Mapping[str, str], version: Version) -> dict[str, str]:
    """What was typed into fields that this version lacks."""
    known = {_LAYOUT, *version.signatures[FROM_STRINGS].inputs}
    return {name: value for name, value in form.items() if name not in known}


@cache
def _template() -> jinja2.Template:
    shared: Any = pages.environment()
    loader = jinja2.ChoiceLoader([jinja2.PackageLoader(__package__), shared.loader])
    return shared.overlay(loader=loader).get_template("try.html")
