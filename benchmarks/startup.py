"""`keras-sam predict` beside an earlier checkout's, on one row and on 100,000 reviews.

    python -m benchmarks.startup CHECKOUT DATA [--model FOLDER] [--rows N]

DATA holds yelp_stars_more.parquet. Both sides read one model: by default a small `auto` that the
checkout trains, whose network has the default size. Exits with 1 if a target is missed.
"""

import argparse
import contextlib
import os
import sys
import tempfile
from pathlib import Path

from benchmarks.processes import Run, run_module

HERE = Path(__file__).resolve().parents[1]
MOST_TIME_FOR_ONE_ROW, MOST_MEGABYTES, REPEATS = 0.2, 250, 3
# A child's peak memory starts from its parent's, so this process leaves pandas to a child too.
CUT = """
import sys, pandas
reviews = pandas.read_parquet(sys.argv[1])
reviews[["text", "stars"]][:3000].to_csv("train.csv", index=False)
reviews[["text"]][:1].to_csv("one.csv", index=False)
reviews[["text"]][: int(sys.argv[2])].to_csv("many.csv", index=False)
"""


def command(checkout: Path, *arguments: object) -> Run:
    os.environ["PYTHONPATH"] = str(checkout)
    return run_module("keras_sam", *arguments)


def largest_difference(*outputs: str) -> float:
    rows = zip(*(output.splitlines()[1:] for output in outputs), strict=True)
    pairs = (pair for row in rows for pair in zip(*(r.split(",")[1:] for r in row), strict=True))
    return max(abs(float(old) - float(new)) for old, new in pairs)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("checkout", "data", "--model"):
        parser.add_argument(name, type=lambda path: Path(path).resolve())
    parser.add_argument("--rows", type=int, default=100_000)
    given = parser.parse_args()
    sides = (given.checkout, HERE)
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        Path("cut.py").write_text(CUT)
        run_module("cut", given.data / "yelp_stars_more.parquet", given.rows)
        if not (model := given.model):
            model, flags = "model", "--text text --label stars --vectors none --epochs 1"
            command(given.checkout, "train", "train.csv", *flags.split(), "--out", model)
        tries = [[command(s, "predict", model, "one.csv") for s in sides] for _ in range(REPEATS)]
        one = [min(runs) for runs in zip(*tries, strict=True)]
        many = [command(side, "predict", model, "many.csv") for side in sides]

    print("| Rows | Before, s | Now, s | Ratio | Before, MB | Now, MB |\n|--:|--:|--:|--:|--:|--:|")
    for rows, (old, new) in ((1, one), (given.rows, many)):
        times = f"{old.seconds:.2f} | {new.seconds:.2f} | {new.seconds / old.seconds:.2f}"
        print(f"| {rows:,} | {times} | {old.peak_megabytes:,.0f} | {new.peak_megabytes:,.0f} |")
    difference = largest_difference(*(run.output for run in many))
    print(f"\nThe largest difference in a probability is {difference:.1e}.")
    met = (
        one[1].seconds <= MOST_TIME_FOR_ONE_ROW * one[0].seconds
        and one[1].peak_megabytes <= MOST_MEGABYTES
        and many[1].seconds <= many[0].seconds
        and difference <= 1e-5
    )
    print("All targets are met." if met else "A target is missed.")
    return int(not met)


if __name__ == "__main__":
    sys.exit(main())
