"""Documents a second from raw text, for `benchmarks.pretrained`.

Takes a model folder, and reads a JSON list of texts. Loading and tracing are no part of the rate.
"""

import json
import sys
import time

import keras_sam

FEW, ENOUGH_SECONDS = 1000, 10


def main() -> None:
    classifier, texts = keras_sam.load(sys.argv[1]), json.load(sys.stdin)
    classifier.predict(texts[:8])
    for sample in (texts[:FEW], texts):
        started = time.perf_counter()
        classifier.predict(sample)
        if (seconds := time.perf_counter() - started) > ENOUGH_SECONDS:
            break
    print(len(sample) / seconds)


if __name__ == "__main__":
    main()
