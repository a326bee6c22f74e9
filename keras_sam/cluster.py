"""This process's place among the workers in `TF_CONFIG`."""

import json
import os

from keras_sam.errors import KerasSamError


def worker_name() -> str:
    """Empty for the one process that writes the model: the chief, or else the first worker."""
    if not (text := os.environ.get("TF_CONFIG")):
        return ""
    try:
        config = json.loads(text)
        cluster, kind, index = config["cluster"], config["task"]["type"], config["task"]["index"]
        if not isinstance(cluster[kind][index], str):
            raise TypeError("an address is not a string")
    except (ValueError, LookupError, TypeError) as error:
        raise KerasSamError(
            'TF_CONFIG must be JSON like {"cluster": {"worker": ["host1:2222", "host2:2222"]}, '
            f'"task": {{"type": "worker", "index": 0}}}}. Reading it failed at: {error}'
        ) from None
    writer = ("chief" if "chief" in cluster else "worker", 0)
    return "" if (kind, index) == writer else f"{kind}{index}"
