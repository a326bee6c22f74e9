"""Accepts the model's confident answers, and hands the other documents to a person.

    python export/triage.py tickets.json --address localhost:8501 > routed.jsonl

Serve a model that `keras-sam threshold` wrote: it says which answers are `accepted`. For another
model, give --threshold, the least confidence to accept.
"""

import argparse
import json
import sys
from pathlib import Path

import rest_client


def as_strings(row):
    """For from_strings, where "" is a missing number."""
    return {name: "" if value is None else str(value) for name, value in row.items()}


def answers_to(rows, address, model):
    """One unreadable cell fails a whole request, so such a request is halved to find its row."""
    try:
        return rest_client.predict(rows, address, model, "from_strings")
    except rest_client.BadRequest as error:
        if not (half := len(rows) // 2):
            return [{"error": str(error)}]
        return answers_to(rows[:half], address, model) + answers_to(rows[half:], address, model)


def route(row, answer, threshold):
    if "error" in answer:
        return {"route": "person", "error": answer["error"], "row": row}
    if threshold is None and "accepted" not in answer:
        sys.exit("This model has no threshold. Run keras-sam threshold on it, or give --threshold.")
    sure = answer["accepted"] if threshold is None else answer["confidence"] >= threshold
    return {
        "route": "accepted" if sure else "person",
        "label": answer["label"],
        "confidence": answer["confidence"],
        "row": row,
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", type=Path, help='A JSON file of the form {"instances": [...]}')
    parser.add_argument("--threshold", type=float)
    parser.add_argument("--address", default="localhost:8501")
    parser.add_argument("--model", default="reviews")
    flags = parser.parse_args()
    rows = json.loads(flags.rows.read_text("utf-8"))["instances"]
    answers = answers_to(list(map(as_strings, rows)), flags.address, flags.model)
    routed = [route(*pair, flags.threshold) for pair in zip(rows, answers, strict=True)]
    for each in routed:
        print(json.dumps(each))
    handed_over = sum(each["route"] == "person" for each in routed)
    print(f"{handed_over} of {len(routed)} documents go to a person.", file=sys.stderr)


if __name__ == "__main__":
    main()
