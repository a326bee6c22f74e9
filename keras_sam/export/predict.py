"""Predicts with the TFLite model in this folder. Needs NumPy and ai-edge-litert only.

    python predict.py DATA.csv

    from predict import Classifier
    Classifier().predict([{"text": "Lovely food.", "age": 31}])["label"]

The command prints what `keras-sam predict` prints. It reads plain CSV only (UTF-8, commas, a header
on the first line, numbers such as -1.5, dates such as 2024-03-31), and refuses anything else rather
than guess.
"""

import csv
import json
import re
import runpy
import sys
import unicodedata
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

MODEL, COLUMNS = "model.tflite", "columns.json"
TOKENIZER_RULES, TOKENIZER_CODE = "tokenizer.json", "tokenizer.py"
ENCODER_PIECES, DATES_CODE = "encoder.json", "dates.py"
FORMAT_VERSION = 1
NUMBER = r"[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]{1,4})?"
# In a column that training read with a decimal comma, this is a thousand times as much.
GROUPED = r"[-+]?[1-9][0-9]{0,2}\.[0-9]{3}"
_LONGEST_NUMBER, _LONGEST_CELL = 400, 10_000_000
_WHOLE_NUMBER = re.compile(r"\A(-?(?:0|[1-9][0-9]*))\.0+\Z")
_FORMULA = re.compile(r"(?!\s*[-+]+\s*\Z|\s*[-+][$€£]?[\d.,]+([eE][-+]?\d+)?%?\s*\Z)'*\s*[=+\-@]")
# What other readers take for padding or a file mark, and not for text.
_DOUBTFUL_LINE = re.compile(r'\A(?:[^"]*, "[^",;\r\n]|\ufeff|\x1a\Z)|\x00')
_ANSWER = ("label", "confidence", "probabilities", "selected", "decisions")

Row = Mapping[str, Any]


class Classifier:
    """Loads an exported folder, by default this file's own. Use one for each thread."""

    def __init__(self, folder: str | Path | None = None) -> None:
        from ai_edge_litert.interpreter import Interpreter

        folder = Path(folder or Path(__file__).parent)
        self._about = json.loads((folder / COLUMNS).read_text("utf-8"))
        if self._about["format_version"] > FORMAT_VERSION:
            raise ValueError(f"{folder} is newer than this script. Use its own predict.py.")
        self.classes: list[str] = self._about["classes"]
        roles = ("text", "numeric", "categorical", "dates")
        self.columns = [name for role in roles for name in self._about.setdefault(role, [])]
        self._dates = runpy.run_path(str(folder / DATES_CODE)) if self._about["dates"] else {}
        # By path, so that no other module called tokenizer can stand in for it.
        code = runpy.run_path(str(folder / TOKENIZER_CODE))
        rules = json.loads((folder / TOKENIZER_RULES).read_text("utf-8"))
        self.tokenizer, self.pieces = code["Tokenizer"](**rules), None
        if self._about.get("encoder"):
            subwords = json.loads((folder / ENCODER_PIECES).read_text("utf-8"))
            self.pieces = code["PieceTokenizer"].from_config(self.tokenizer, subwords)
        interpreter = Interpreter(model_content=(folder / MODEL).read_bytes())
        self._run = interpreter.get_signature_runner()

    def predict(self, data: Any) -> dict[str, Any]:
        """`label`, `confidence` and `probabilities` for each row; also `selected` if multi-label,
        and `novelty` and `accepted` if the model has them. A regression gives `value`, `lower` and
        `upper` instead.

        `data` is a list of dicts, a dict of columns, or, if text is the only column, a list of it.
        """
        rows = self._rows(data)
        # One at a time is quicker than in batches, since padding costs as much as words do.
        # Without any row, an empty one shows the outputs' shapes.
        outputs = [self._run(**self.inputs(row)) for row in rows or [dict.fromkeys(self.columns)]]
        answers = {
            name: np.concatenate([each[name] for each in outputs])[: len(rows)]
            for name in self._about.get("outputs", outputs[0])
        }
        if "value" in answers:
            return answers
        names, decisions = np.array(self.classes, object), answers.pop("decisions")
        if decisions.ndim == 1:
            return {"label": names[decisions].tolist(), **answers}
        labels = [self._about["separator"].join(names[chosen]) for chosen in decisions]
        return {"label": labels, **answers, "selected": decisions}

    def inputs(self, row: Row) -> dict[str, np.ndarray]:
        """The tensors that model.tflite takes for one row."""
        texts = [_text(row[name]) for name in self._about["text"]]
        cells = self.tokenizer.encode(texts)
        inputs = {"token_ids": _document(cells)}
        if self.pieces:
            inputs["encoder_ids"] = _document(self.pieces.encode(texts))
        if len(texts) > 1:
            columns = np.repeat(np.arange(len(texts)), cells.sentence_counts).tolist()
            inputs["sentence_columns"] = np.array([columns or [0]], np.int32)
        numbers = np.array([[self.number(row[name], name) for name in self._about["numeric"]]])
        if dates := [[self.date(row[name], name)] for name in self._about["dates"]]:
            numbers = np.hstack([numbers, self._dates["date_features"](dates)])
        if numbers.size:
            largest = np.finfo(np.float32).max
            finite = np.where(np.isfinite(numbers), numbers.clip(-largest, largest), np.nan)
            inputs["numbers"] = finite.astype(np.float32)
        if tables := self._about["categorical"]:
            folds = str.maketrans(self._about["case_folds"])
            ids = [tables[name].get(_category(row[name]).translate(folds), 0) for name in tables]
            inputs["categories"] = np.array([ids], np.int32)
        return inputs

    def number(self, cell: Any, column: str) -> float:
        if isinstance(cell, str):
            text, words = cell.strip(), self._about["number_words"]
            if text.lower() in words:
                cell = words[text.lower()]
            elif len(text) > _LONGEST_NUMBER or not re.fullmatch(NUMBER, text):
                raise ValueError(f'column "{column}" holds {cell[:60]!r}, not a number like -1.5')
            elif column in self._about["decimal_commas"] and re.fullmatch(GROUPED, text):
                raise ValueError(f'column "{column}" holds {text!r}, whose dot may group thousands')
        return np.nan if cell is None else float(cell)

    def date(self, cell: Any, column: str) -> str:
        text = _text(cell).strip()
        if text == "NaT" or self._about["number_words"].get(text.lower(), 0) is None:
            return ""
        if np.isnan(seconds := self._dates["seconds_of"](text)):
            raise ValueError(f'column "{column}" holds {text[:60]!r}, not a date like 2024-03-31')
        return "" if seconds // self._dates["DAY"] in self._about["placeholders"][column] else text

    def read_csv(self, path: str | Path) -> list[Row]:
        """The rows of a plain CSV file. Raises ValueError for any other."""
        records = _records(Path(path))
        rows: list[Row] = []
        _, header = next(records, (0, []))
        names = [name.strip() for name in header]
        if missing := [name for name in self.columns if names.count(name) != 1]:
            raise ValueError(f"its first line must name each of {missing} once, between commas")
        if len(names) > 1 and re.search("[;\t|]", "".join(set(names) - set(self.columns))):
            raise ValueError("its first line holds more than one kind of delimiter")
        places = {name: names.index(name) for name in self.columns}
        for number, cells in records:
            try:
                if len(cells) != len(header):
                    raise ValueError(f"{len(cells)} cells, but the header has {len(header)}")
                if cells == header and len(header) > 1:
                    raise ValueError("the header is repeated")
                row = {name: cells[place] for name, place in places.items()}
                row |= {name: self.date(row[name], name) for name in self._about["dates"]}
                rows.append(row | {n: self.number(row[n], n) for n in self._about["numeric"]})
            except ValueError as error:
                raise ValueError(f"row {number}: {error}") from None
        if not rows:
            raise ValueError("it has no rows")
        return rows

    def _rows(self, data: Any) -> list[Row]:
        if isinstance(data, str | bytes):
            raise ValueError("Pass a list of rows, not one text.")
        if hasattr(data, "columns") or isinstance(data, Mapping):
            present = [name for name in self.columns if name in data]
            if not present or any(isinstance(data[name], str) for name in present):
                raise ValueError(f"Pass a list of cells for each of the columns {self.columns}.")
            cells = zip(*(data[name] for name in present), strict=True)
            data = [dict(zip(present, row, strict=True)) for row in cells]
        rows = [row if isinstance(row, Mapping) else {self.columns[0]: row} for row in data]
        if missing := {name for row in rows for name in self.columns if name not in row}:
            raise ValueError(f"Rows lack the columns {sorted(missing)}. None is a missing value.")
        return rows


def _document(cells: Any) -> np.ndarray:
    """A document is the sentences of each of its text cells in turn."""
    return cells._replace(sentence_counts=cells.sentence_counts.sum(keepdims=True)).grid()


def _text(cell: Any) -> str:
    if isinstance(cell, bytes):
        return cell.decode(errors="replace")
    missing = cell is None or (isinstance(cell, float | np.floating) and np.isnan(cell))
    return "" if missing else str(cell)


def _category(cell: Any) -> str:
    return _WHOLE_NUMBER.sub(r"\1", unicodedata.normalize("NFC", _text(cell).strip()))


def _records(path: Path) -> Iterator[tuple[int, list[str]]]:
    """Each row with its number. A blank one counts only in a lone column, and not at its end."""
    if path.suffix.lower() != ".csv":
        raise ValueError("its name does not end in .csv")
    csv.field_size_limit(_LONGEST_CELL)
    line, width, last = "", 0, 0

    def plain(lines: Iterable[str]) -> Iterator[str]:
        nonlocal line
        for number, line in enumerate(lines, 1):
            if _DOUBTFUL_LINE.search(line):
                raise ValueError(f"line {number} has a space before a quote, or a stray mark")
            yield line

    with path.open(encoding="utf-8-sig", newline="") as file:
        try:
            for number, cells in enumerate(csv.reader(plain(file), strict=True), 1):
                if '"' in line or any(map(str.strip, cells)) or len(cells) not in (0, 1, width):
                    yield from ((blank, [""]) for blank in range(last + 1, number) if width == 1)
                    width, last = width or len(cells), number
                    yield number, cells
                elif width != 1:
                    print(f"Warning: row {number} is blank, and skipped.", file=sys.stderr)
        except UnicodeDecodeError:
            raise ValueError("it is not UTF-8 text") from None
        except csv.Error as error:
            raise ValueError(f"a quote is out of place, or a cell is too long ({error})") from None


def _csv_cell(text: str) -> str:
    """A leading apostrophe keeps a spreadsheet from running the text as a formula."""
    text = "'" + text if _FORMULA.match(text) else text
    return '"' + text.replace('"', '""') + '"' if re.search('[,"\r\n]', text) else text


def csv_lines(classes: Sequence[str], answers: Mapping[str, Any]) -> Iterator[str]:
    if "value" in answers:
        yield ",".join(["predicted_value", *list(answers)[1:]]) + "\n"
        for values in zip(*answers.values(), strict=True):
            yield ",".join(repr(float(str(value))) for value in values) + "\n"
        return
    header = ["predicted_label", "confidence", *(f"p_{name}" for name in classes)]
    further = [name for name in answers if name not in _ANSWER]
    yield ",".join(map(_csv_cell, header + further)) + "\n"
    figures = np.column_stack([answers["confidence"], answers["probabilities"]]).astype(np.float64)
    for label, row, *rest in zip(
        answers["label"], figures, *(answers[name] for name in further), strict=True
    ):
        yield ",".join([_csv_cell(label), *map(_figure, [*row, *rest])]) + "\n"


def _figure(value: Any) -> str:
    return str(value) if isinstance(value, np.bool_) else f"{np.float64(value).round(6):.6f}"


def main(arguments: Sequence[str]) -> int:
    if len(arguments) != 1 or arguments[0] in ("-h", "--help"):
        print(__doc__, file=sys.stderr)
        return 0 if len(arguments) == 1 else 2
    classifier = Classifier()
    try:
        rows = classifier.read_csv(arguments[0])
    except (ValueError, OSError) as error:
        print(
            f"Error: cannot read {arguments[0]}: {error}. This script reads only plain UTF-8 CSV; "
            "`keras-sam predict` reads other kinds.",
            file=sys.stderr,
        )
        return 2
    lines = csv_lines(classifier.classes, classifier.predict(rows))
    sys.stdout.buffer.writelines(line.encode() for line in lines)
    return 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
