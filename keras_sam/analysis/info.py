"""What a model is, for Python and for the command."""

from keras_sam.analysis.result import Result
from keras_sam.runtime.card import listings_of
from keras_sam.runtime.facts import Facts


def info(facts: Facts) -> Result:
    return Result(facts, listings_of(facts))
