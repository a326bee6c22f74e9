"""What a model is, for Python."""

from keras_sam.analysis.result import Result
from keras_sam.runtime.card import listings_of
from keras_sam.runtime.facts import Facts


def info(facts: Facts) -> Result:
    """A notebook shows the warnings above the tables, so they get no table."""
    return Result(facts, [each for each in listings_of(facts) if each.key != "warnings"])
