"""Pages about a model as a whole."""

from numbers import Integral, Real
from typing import Any

import jinja2

from keras_sam.explain import pages


def render(template: str, **values: Any) -> str:
    """With the explanations' styles, filters and templates at hand."""
    shared = pages.environment()
    loaders: list[Any] = [jinja2.PackageLoader(__package__), shared.loader]
    jinja = shared.overlay(loader=jinja2.ChoiceLoader(loaders))
    jinja.filters = jinja.filters | {"figure": _figure}
    return jinja.get_template(template).render(values)


def _figure(value: Any) -> Any:
    if isinstance(value, Integral):
        return f"{value:,}"
    return f"{value:,.3f}" if isinstance(value, Real) else value
