"""Writing a `.npy` file whose length is not known in advance."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np


def write_rows(blocks: Iterable[np.ndarray], width: int, path: Path) -> int:
    """Stream float32 rows into the file, and return how many there were."""
    rows = 0
    with path.open("wb") as file:

        def write_header() -> None:
            # NumPy pads a header so that the first axis can grow without moving the data.
            header = {"descr": "<f4", "fortran_order": False, "shape": (rows, width)}
            np.lib.format.write_array_header_1_0(file, header)

        write_header()
        for block in blocks:
            file.write(block.astype("<f4").tobytes())
            rows += len(block)
        file.seek(0)
        write_header()
    return rows
