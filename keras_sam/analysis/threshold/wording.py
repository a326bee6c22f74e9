"""A promise in words: kept, or refused with what to do instead."""

import math

from keras_sam.analysis.threshold.promise import ON_AVERAGE, Cuts, Promise
from keras_sam.cells import counted
from keras_sam.errors import KerasSamError


def percent(share: float) -> str:
    return f"{share * 100:.10g}%"


def bound_heading(promise: Promise) -> str:
    return f"At least ({percent(1 - promise.risk * promise.shared_by)} sure)"


def promised(promise: Promise, what: str) -> str:
    if promise.confidence == ON_AVERAGE:
        return f"On new rows like these, {what} will be about {promise.share:g}, or often less."
    return (
        f"On new rows like these, {what} will be at least {promise.share:g}, with "
        f"{percent(promise.confidence)} confidence."
    )


def refusal(
    promise: Promise, what: str, rows: int, rankings: list[Cuts], positives: int | None = None
) -> KerasSamError:
    """`rankings` are those of which any one would have done."""
    remedies = []
    if reach := max((promise.within_reach(cuts) or 0 for cuts in rankings), default=0):
        remedies.append(f"They could promise {reach:g}.")
    if factors := [factor for cuts in rankings if (factor := promise.times_the_rows(cuts))]:
        needed = _rounded_up(rows * min(factors))
        remedies.append(f"For {promise.share:g}, label about {needed:,} rows in all.")
    else:
        remedies.append(f"More rows are unlikely to reach {promise.share:g}: train a better model.")
    sure = f", with {percent(promise.confidence)} confidence," * (promise.confidence > ON_AVERAGE)
    cause = f"No threshold can promise{sure} {what} from {counted(rows, 'row')}"
    cause += "." if positives is None else f", {positives:,} of them of that class."
    return KerasSamError(" ".join([cause, *remedies]))


def _rounded_up(count: float) -> int:
    """To two digits."""
    unit = 10 ** max(int(math.log10(count)) - 1, 0)
    return math.ceil(count / unit) * unit
