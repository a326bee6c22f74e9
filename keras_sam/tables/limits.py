"""How large an input may be. docs/input-files.md states the same figures."""

from keras_sam.errors import KerasSamError

ROW_CHARACTERS = 10_000_000
JSON_CHARACTERS = 200_000_000  # of a document, which is held in memory
COLUMNS = 10_000
NESTING = 50
HEADER_ROWS = 100
CLASSES = 10_000
DATE_COLUMNS = 20  # each pair adds a feature
LABEL_CHARACTERS = 1_000
LABEL_MATRIX_CELLS = 2_000_000_000
SHARED_STRINGS_BYTES = 500_000_000
EXCEL_ROWS = 1_048_576
# The square of this is still finite in float32.
NUMBER = 1e19

CHUNK_ROWS = 4096
CHUNK_CHARACTERS = 16_000_000
CHUNK_CELLS = 2_000_000


def rows_per_chunk(columns: int) -> int:
    return min(CHUNK_ROWS, CHUNK_CELLS // max(columns, 1))


def too_long(where: str, cause: str = "a quote that is never closed") -> KerasSamError:
    return KerasSamError(
        f"{where} is longer than the limit of {ROW_CHARACTERS:,} characters. Shorten or remove it; "
        f"{cause} can also cause this."
    )


def too_deep(where: str) -> KerasSamError:
    return KerasSamError(f"{where} is nested deeper than the limit of {NESTING}. Flatten it.")


def check_columns(name: str, count: int) -> None:
    if count > COLUMNS:
        raise KerasSamError(
            f"{name} has more columns than the limit of {COLUMNS:,}. Save only those you need."
        )
