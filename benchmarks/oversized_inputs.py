"""Time and memory needed to refuse synthetic files that are past the limits.

    python benchmarks/oversized_inputs.py

Each file is read in a fresh process (Linux or macOS). Its peak memory is shown above that of a
process that reads an ordinary small file. Exits with 1 if a case misses its target.
"""

import gzip
import json
import resource
import subprocess
import sys
import tempfile
import time
import zipfile
from pathlib import Path

MEGABYTE = 1_000_000
MOST_SECONDS, MOST_MEGABYTES = 10, 1000


def write_expanding(path: Path, opening: bytes, filler: bytes) -> None:
    """Four gigabytes in one line. A gzip file may repeat a member, which is quick to write."""
    path.write_bytes(gzip.compress(opening) + gzip.compress(filler * 10 * MEGABYTE) * 400)


def write_cases(folder: Path) -> None:
    import pandas as pd

    small = pd.DataFrame({"text": ["CELL"] + ["short"] * 999, "label": "a"})
    small.to_csv(folder / "ordinary.csv", index=False)
    cell = "word " * 20 * MEGABYTE
    large = small.replace("CELL", cell)
    large.to_json(folder / "100 MB cell.jsonl", orient="records", lines=True)
    large.to_parquet(folder / "100 MB cell.parquet")
    (folder / "100 MB cell.csv").write_text(f"text,label\n{cell},a\n")
    lines = cell.replace("word " * 20, "word " * 19 + "word\n")
    (folder / "100 MB cell of many lines.csv").write_text(f'text,label\n"{lines}",a\n')
    template = folder / "template.xlsx"
    small.to_excel(template, index=False)
    with (
        zipfile.ZipFile(template) as source,
        zipfile.ZipFile(folder / "100 MB cell.xlsx", "w", zipfile.ZIP_DEFLATED) as book,
    ):
        for name in source.namelist():
            book.writestr(name, source.read(name).replace(b"CELL", cell.encode()))
    template.unlink()
    (folder / "nested 100,000 deep.json").write_text('{"a":' * 100_000 + "1" + "}" * 100_000)
    write_expanding(folder / "4 GB line.csv.gz", b"text,label\n", b"a")
    write_expanding(folder / "4 GB line.jsonl.gz", b'{"text": "', b"a")
    write_expanding(folder / "4 GB of spaces.jsonl.gz", b'{"text": "a"}', b" ")


def read(path: Path) -> None:
    from keras_sam.errors import KerasSamError
    from keras_sam.tables import open_table

    started = time.perf_counter()
    try:
        outcome = f"read {sum(map(len, open_table([path]).chunks()))} rows"
    except KerasSamError as error:
        outcome = "refused: " + str(error).replace(str(path), "FILE")
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    peak_bytes = peak if sys.platform == "darwin" else peak * 1024
    print(json.dumps([time.perf_counter() - started, peak_bytes / MEGABYTE, outcome]))


def in_a_process(step: str, path: Path) -> str:
    return subprocess.check_output([sys.executable, __file__, step, path], text=True)


def main() -> int:
    missed = False
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        in_a_process("write", folder)  # Apart, since a child starts from its parent's peak.
        ordinary = folder / "ordinary.csv"
        _, usual, _ = json.loads(in_a_process("read", ordinary))
        print(f"An ordinary file peaks at {usual:.0f} MB.")
        for path in sorted(set(folder.iterdir()) - {ordinary}):
            seconds, peak, outcome = json.loads(in_a_process("read", path))
            print(f"{path.name:32}{seconds:6.2f} s{peak - usual:+6.0f} MB  {outcome[:90]}")
            missed |= seconds > MOST_SECONDS or peak - usual > MOST_MEGABYTES
            missed |= not outcome.startswith("refused")
    return int(missed)


if __name__ == "__main__":
    if len(sys.argv) == 3:
        {"write": write_cases, "read": read}[sys.argv[1]](Path(sys.argv[2]))
    else:
        sys.exit(main())
