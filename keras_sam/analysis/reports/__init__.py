"""Pages about a model as a whole."""

import re
from numbers import Integral, Real
from typing import Any

import jinja2
from markupsafe import Markup

from keras_sam.explain import pages
from keras_sam.tasks.scoring.scorer import Listing

_LONGEST_WORD = 18  # On a phone, a longer one is broken.


def render(template: str, **values: Any) -> str:
    """With the explanations' styles, filters and templates at hand."""
    shared = pages.environment()
    loaders: list[Any] = [jinja2.PackageLoader(__package__), shared.loader]
    jinja = shared.overlay(loader=jinja2.ChoiceLoader(loaders))
    jinja.filters = jinja.filters | {"figure": _figure, "name": _name, "least_width": _least_width}
    return jinja.get_template(template).render(values)


def _name(value: Any) -> Markup:
    """Isolated, in case it runs from right to left, and so is each name that it quotes."""
    parts = re.split(r'("[^"]*")', str(_figure(value)))
    isolated = (_isolated(_breakable(p)) if at % 2 else _breakable(p) for at, p in enumerate(parts))
    return _isolated(Markup().join(isolated))


def _isolated(text: Markup) -> Markup:
    return Markup("<bdi>{}</bdi>").format(text)


def _breakable(text: str) -> Markup:
    """A line may end after an underscore."""
    return Markup("<wbr>").join(re.split(r"(?<=[_;/])", text))


def _least_width(table: Listing) -> int:
    """In characters, with each column as wide as its longest word."""
    columns = zip(table.header, *table.rows, strict=True)
    words = (
        re.split(r"[\s_;/]", " ".join(str(_figure(cell)) for cell in each)) for each in columns
    )
    return sum(min(max(map(len, each)), _LONGEST_WORD) + 1 for each in words)


def _figure(value: Any) -> Any:
    if isinstance(value, Integral):
        return f"{value:,}"
    return f"{value:,.3f}" if isinstance(value, Real) else value
