"""The page on which a person tries the model. It is a plain form, and has no script."""

from functools import cache
from typing import Any, NamedTuple
from urllib.parse import parse_qsl, quote

import jinja2
import numpy as np

from keras_sam.explain import pages
from keras_sam.explain.explainer import explain
from keras_sam.export.names import FROM_STRINGS, input_names
from keras_sam.serving.protocol import Refusal
from keras_sam.serving.signatures import Tensors, columns_of_strings
from keras_sam.serving.versions import Version
from keras_sam.tables import limits


class Field(NamedTuple):
    column: str
    name: str
    role: str  # the name of the schema's field, such as "numeric"
    value: str
    choices: list[str]


def row_of(body: bytes, version: Version) -> Tensors:
    """A submitted form, as the inputs of `from_strings`."""
    try:
        form = dict(parse_qsl(body.decode(errors="replace"), max_num_fields=limits.COLUMNS))
    except ValueError:
        raise Refusal("The form has too many fields.") from None
    names = version.signatures[FROM_STRINGS].inputs
    return {name: np.array([form.get(name, "").replace("\r\n", "\n")], object) for name in names}


def answered(name: str, version: Version, row: Tensors) -> str:
    outputs = version.signatures[FROM_STRINGS].run(row)
    (explanation,) = explain(version.predictor, [columns_of_strings(version.predictor, row)])
    single = {key: _shown(each[0]) for key, each in outputs.items() if each.ndim == 1}
    heading = ("label", *explanation.estimate)  # The explanation shows these.
    facts = {key: text for key, text in single.items() if text and key not in heading}
    return render(name, version, row, explanation=explanation, facts=facts)


def render(name: str, version: Version, row: Tensors | None = None, **result: Any) -> str:
    schema, learnt = version.predictor.schema, version.predictor.preprocessing.learnt
    roles = {column: role for role, columns in vars(schema).items() for column in columns}
    choices = dict(zip(schema.categorical, map(sorted, learnt.categories), strict=True))
    fields = [
        Field(column, key, roles[column], row[key][0] if row else "", choices.get(column, []))
        for column, key in input_names(schema.columns).items()
    ]
    given = {"name": name, "path": quote(name, safe=""), "version": version.number}
    return _template().render(given | {"explanation": None, "error": None} | result, fields=fields)


@cache
def _template() -> jinja2.Template:
    shared: Any = pages.environment()
    loader = jinja2.ChoiceLoader([jinja2.PackageLoader(__package__), shared.loader])
    return shared.overlay(loader=loader).get_template("try.html")


def _shown(value: Any) -> str:
    if isinstance(value, np.bool_):
        return "yes" if value else "no"
    if isinstance(value, np.floating):
        return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.3g}"
    return str(value)
