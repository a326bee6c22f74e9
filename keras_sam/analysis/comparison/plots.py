"""A comparison's plots. They are plain `Figure`s, which need no display and no pyplot."""

from typing import Any

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from keras_sam.analysis.comparison.plan import BASELINE, GUESS

PLOTS = ("scores", "sentences", "sweep")
_STYLE: dict[Any, Any] = {
    "text.parse_math": False,  # A model's name is text, whatever signs it holds.
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "grid.alpha": 0.25,
    "legend.frameon": False,
}
_COLOURS = {"baseline": "0.45", "model": "C0", "control": "C1"}
_MARKERS = "osD^vP"
Summary = dict[str, Any]


def draw(summary: Summary) -> dict[str, Figure]:
    """The guess is left out, as it would squeeze the other rows into a corner."""
    rows = [row for row in summary["models"] if row["name"] != GUESS]
    with matplotlib.rc_context(_STYLE):
        figures = {"scores": _scores(summary, rows), "sentences": _sentences(summary, rows)}
        if any(row["swept"] for row in rows):
            figures["sweep"] = _sweep(summary, rows)
    return figures


def _scores(summary: Summary, rows: list[Summary]) -> Figure:
    metric = summary["metric"]
    figure = Figure((10, 1.2 + 0.34 * len(rows)), layout="constrained")
    scores, paired, times = figure.subplots(1, 3, sharey=True, width_ratios=(3, 3, 1.6))
    for place, row in enumerate(rows):
        colour = _COLOURS[row["role"]]
        scores.plot(row["intervals"][metric], [place] * 2, color=colour)
        scores.plot(row[metric], place, "o", color=colour)
        if against := row["differences"].get(BASELINE):
            paired.plot(against["interval"], [place] * 2, color=colour)
            paired.plot(against["difference"], place, "o", color=colour)
        times.barh(place, row["seconds"], 0.5, color=colour)
    paired.axvline(0, color=_COLOURS["baseline"], linewidth=1)
    scores.set_yticks(range(len(rows)), [row["name"] for row in rows])
    scores.set(xlabel=summary["titles"][metric], ylim=(len(rows) - 0.5, -0.5))
    paired.set_xlabel(f"Paired difference from {BASELINE}")
    times.set_xlabel("Training (s)")
    level = summary["bootstrap"]["level"]
    figure.suptitle(f"{summary['rows']:,} test rows, with {level:.0%} intervals", fontsize="medium")
    return figure


def _sentences(summary: Summary, rows: list[Summary]) -> Figure:
    figure, axes = _chart(len(rows))
    name, title = next(iter(summary["titles"].items()))
    for index, row in enumerate(rows):
        scores = [each[name] for each in row["by_sentences"]]
        axes.plot(scores, label=row["name"], **_line(row, index))
    ticks = [f"{each['sentences']}\n({each['rows']:,})" for each in rows[0]["by_sentences"]]
    axes.set_xticks(range(len(ticks)), ticks)
    axes.set(xlabel="Sentences in the document (test rows)", ylabel=title)
    figure.legend(loc="outside right upper")
    return figure


def _sweep(summary: Summary, rows: list[Summary]) -> Figure:
    metric, series = summary["metric"], dict[tuple[str, str], list[Summary]]()
    for row in rows:
        series.setdefault((row["series"], row["role"]), []).append(row)
    figure, axes = _chart(len(series))
    for index, ((name, role), steps) in enumerate(series.items()):
        if role == "baseline":
            axes.axhline(steps[0][metric], color=_COLOURS[role], linestyle="--", label=name)
            continue
        (line,) = axes.plot([row[metric] for row in steps], label=name, **_line(steps[0], index))
        low, high = zip(*(row["intervals"][metric] for row in steps), strict=True)
        axes.fill_between(range(len(steps)), low, high, color=line.get_color(), alpha=0.1, lw=0)
        (setting,) = steps[0]["swept"]
        axes.set_xticks(range(len(steps)), [str(row["swept"][setting]) for row in steps])
        axes.set(xlabel=setting, ylabel=summary["titles"][metric])
    figure.legend(loc="outside right upper")
    return figure


def _chart(lines: int) -> tuple[Figure, Axes]:
    figure = Figure((10, max(4.2, 0.25 * lines)), layout="constrained")
    return figure, figure.subplots()


def _line(row: Summary, index: int) -> dict[str, Any]:
    if row["role"] == "baseline":
        return {"color": _COLOURS["baseline"], "linestyle": "--"}
    return {"marker": _MARKERS[index % len(_MARKERS)], "markersize": 5}
