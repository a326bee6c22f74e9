"""TF Serving's Prometheus metrics under its own names, to which client libraries add suffixes."""

import bisect
import itertools
from collections import Counter
from collections.abc import Iterator

_PREFIX = ":tensorflow:serving:"
_MICROSECONDS = [10 * 1.8**power for power in range(33)]
_STATUSES = {
    200: "OK",
    400: "INVALID_ARGUMENT",
    404: "NOT_FOUND",
    408: "DEADLINE_EXCEEDED",
    413: "RESOURCE_EXHAUSTED",
    429: "RESOURCE_EXHAUSTED",
    499: "CANCELLED",
    500: "INTERNAL",
    503: "UNAVAILABLE",
    504: "DEADLINE_EXCEEDED",
}


class Histogram:
    def __init__(self, name: str, labels: str) -> None:
        self._name, self._labels = _PREFIX + name, labels
        self._counts, self._sum = [0] * (len(_MICROSECONDS) + 1), 0.0

    def observe(self, seconds: float) -> None:
        self._counts[bisect.bisect_left(_MICROSECONDS, seconds * 1e6)] += 1
        self._sum += seconds * 1e6

    def lines(self) -> Iterator[str]:
        yield f"# TYPE {self._name} histogram"
        bounds = [*(f"{bound:g}" for bound in _MICROSECONDS), "+Inf"]
        for bound, count in zip(bounds, itertools.accumulate(self._counts), strict=True):
            yield f'{self._name}_bucket{{{self._labels},le="{bound}"}} {count}'
        yield f"{self._name}_sum{{{self._labels}}} {self._sum:.0f}"
        yield f"{self._name}_count{{{self._labels}}} {sum(self._counts)}"


class Metrics:
    """Only the event loop's thread touches these."""

    def __init__(self, name: str) -> None:
        self._name = name.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n")
        model = f'model_name="{self._name}"'
        self._counts = Counter({(self._name, "OK"): 0})
        self.requests = Histogram("request_latency", f'{model},API="predict",entrypoint="REST"')
        self.runs = Histogram("runtime_latency", f'{model},API="Predict",runtime="TF1"')

    def count(self, for_our_model: bool, status: int) -> None:
        """Other names count as "", or each wrong one would take memory for good."""
        self._counts[self._name if for_our_model else "", _STATUSES[status]] += 1

    def text(self) -> str:
        counts = [
            f'{_PREFIX}request_count{{model_name="{name}",status="{status}"}} {count}'
            for (name, status), count in self._counts.items()
        ]
        head = f"# TYPE {_PREFIX}request_count counter"
        return "\n".join([head, *counts, *self.requests.lines(), *self.runs.lines(), ""])
