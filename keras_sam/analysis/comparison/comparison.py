"""The result of a comparison: tables, JSON and plots."""

import base64
import copy
import html
import io
import json
from pathlib import Path
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from keras_sam.analysis.comparison.plan import BASELINE
from keras_sam.analysis.comparison.plots import PLOTS, draw
from keras_sam.files import atomic_file

_SOFTWARE = "keras-sam compare"  # In a PNG file, this tells our plot from the user's.


class Comparison:
    """Prints as a table. In a notebook it shows its plots as well."""

    def __init__(self, summary: dict[str, Any]) -> None:
        self._summary = summary

    def to_dict(self) -> dict[str, Any]:
        """Every figure, as `keras-sam compare --json` prints it."""
        return copy.deepcopy(self._summary)

    def plots(self) -> dict[str, Figure]:
        """Matplotlib figures: `scores`, `sentences`, and after a sweep `sweep`."""
        return draw(self._summary)

    def write(self, folder: str | Path) -> None:
        """Put `comparison.json`, `comparison.txt` and the plots there, replacing earlier ones."""
        files = {f"{name}.png": _png(figure) for name, figure in self.plots().items()}
        files["comparison.json"] = json.dumps(self._summary, indent=1).encode()
        files["comparison.txt"] = f"{self}\n".encode()
        for name, content in files.items():
            with atomic_file(Path(folder, name), overwrite=True) as draft:
                draft.write_bytes(content)
        for name in {f"{plot}.png" for plot in PLOTS} - set(files):
            stale = Path(folder, name)
            if stale.is_file() and _SOFTWARE.encode() in stale.read_bytes():
                stale.unlink()

    def __repr__(self) -> str:
        tables = (table.to_string() for table in self._tables())
        return "\n\n".join([*tables, "\n".join(self._remarks())])

    def _repr_html_(self) -> str:
        remarks = html.escape(" ".join(self._remarks()))
        images = (
            f'<img alt="{name}" src="data:image/png;base64,{base64.b64encode(_png(x)).decode()}">'
            for name, x in self.plots().items()
        )
        return "".join([*(t.to_html() for t in self._tables()), f"<p>{remarks}</p>", *images])

    def _tables(self) -> list[pd.DataFrame]:
        metric, rows = self._summary["metric"], self._summary["models"]
        second, titles = self._summary["second"], self._summary["titles"]
        scores = {
            row["name"]: {
                titles[metric]: f"{row[metric]:.3f}",
                "Interval": "[{:.3f}, {:.3f}]".format(*row["intervals"][metric]),
                titles[second]: f"{row[second]:.3f}",
                f"Minus {BASELINE}": _difference(row["differences"].get(BASELINE)),
                "Training": f"{row['seconds']:,.0f} s",
            }
            for row in rows
        }
        by_name = {row["name"]: row["differences"] for row in rows}
        pairs = {
            f"{one} minus {other}": {titles[metric]: _difference(by_name[one][other])}
            for one, other in self._pairs()
        }
        return [pd.DataFrame.from_dict(table, orient="index") for table in (scores, pairs) if table]

    def _pairs(self) -> list[tuple[str, str]]:
        """Each model against the first, and a model against its controls."""
        rows = self._summary["models"]
        first, *others = (row["name"] for row in rows if row["role"] == "model")
        controls = [(row["control_of"], row["name"]) for row in rows if row["control_of"]]
        return [(other, first) for other in others if BASELINE not in (other, first)] + controls

    def _remarks(self) -> list[str]:
        summary, method = self._summary, self._summary["bootstrap"]
        remarks = [
            f"Scored on {summary['rows']:,} test rows from {summary['split']}.",
            f"Brackets are {method['level']:.0%} bootstrap intervals over {method['unit']}; "
            "* marks a paired difference whose interval leaves out 0.",
        ]
        if len(summary["models"][0]["folds"]) > 1:
            remarks.append("Training time is the mean of the folds.")
        if controls := [row for row in summary["models"] if row["control_of"]]:
            names = " and ".join(dict.fromkeys(f'"{row["series"]}"' for row in controls))
            remarks.append(f"The model behind {names} is {controls[0]['model']}.")
        return remarks


def _difference(paired: dict[str, Any] | None) -> str:
    if paired is None:
        return ""
    low, high = paired["interval"]
    return (
        f"{paired['difference']:+.3f} [{low:+.3f}, {high:+.3f}]{' ' if low <= 0 <= high else '*'}"
    )


def _png(figure: Figure) -> bytes:
    buffer = io.BytesIO()
    figure.savefig(buffer, format="png", dpi=110, metadata={"Software": _SOFTWARE})
    return buffer.getvalue()
