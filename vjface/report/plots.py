"""The four curves, as pictures and as CSV."""

import io
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
lazy from matplotlib.axes import Axes
lazy from matplotlib.figure import Figure

from vjface.evaluation.curves import Curve, RocCurve
from vjface.formats.annotations.writers import csv_cell
from vjface.report.legend import DEFAULT_FAMILY, font_families

# Okabe and Ito's colours, which stay apart for colour-blind readers.
_COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
_DASHES = ("-", "--", ":", "-.")
_ROWS_AT_ONCE = 2**16


class Plot(NamedTuple):
    """`columns` gives a curve's CSV columns, of which the first two are x and y."""

    title: str
    x_label: str
    y_label: str
    columns: Callable[[Any], dict[str, np.ndarray]]
    draw_style: str
    frame: Callable[[Axes, list[Any]], None]


def _frame_roc(axes: Axes, curves: list[RocCurve]) -> None:
    # Logarithmic down to one false alarm, then linear so that 0 shows.
    least = 10 ** np.floor(-np.log10(max(curve.negatives for curve in curves)))
    if least < 1e-3:
        axes.set_xscale("symlog", linthresh=least, linscale=0.5)
    axes.set(xlim=(0, 1), ylim=(0, 1.01))


def _frame_det(axes: Axes, curves: list[RocCurve]) -> None:
    axes.set_xlim(min(0.1, 0.5 / max(curve.negatives for curve in curves)), 1)
    axes.set_ylim(min(0.1, 0.5 / max(curve.positives for curve in curves)), 1.05)
    axes.set(xscale="log", yscale="log")


def _frame_rp(axes: Axes, curves: list[Curve]) -> None:
    axes.set(xlim=(-0.01, 1), ylim=(0, 1.01))


def _frame_froc(axes: Axes, curves: list[Curve]) -> None:
    most = max(10, *(int(curve.false_positives[-1]) for curve in curves))
    if most > 10:
        axes.set_xscale("symlog", linthresh=1, linscale=0.3)
    axes.xaxis.set_major_formatter("{x:,.0f}")
    axes.set(xlim=(-0.05, most * 1.1), ylim=(0, 1.01))


WINDOW_PLOTS = {
    "roc": Plot(
        "ROC",
        "false alarm rate",
        "detection rate",
        lambda curve: {"false_alarm_rate": curve.false_alarm_rate, "detection_rate": curve.recall},
        "default",
        _frame_roc,
    ),
    "det": Plot(
        "DET",
        "false alarm rate",
        "miss rate",
        lambda curve: {"false_alarm_rate": curve.false_alarm_rate, "miss_rate": 1 - curve.recall},
        "default",
        _frame_det,
    ),
}
IMAGE_PLOTS = {
    "rp": Plot(
        "Recall against 1 - precision",
        "1 - precision",
        "recall",
        lambda curve: {"one_minus_precision": 1 - curve.precision, "recall": curve.recall},
        "default",
        _frame_rp,
    ),
    "froc": Plot(
        "Recall against false positives",
        "false positives in all images",
        "recall",
        lambda curve: {"false_positives": curve.false_positives, "recall": curve.recall},
        "steps-post",
        _frame_froc,
    ),
}


def draw(plot: Plot, curves: Mapping[str, Curve]) -> bytes:
    """A PNG with the curves on one pair of axes, each labelled with its key."""
    figure = Figure(figsize=(6.4, 4.8), layout="constrained")
    axes = figure.subplots()
    plot.frame(axes, list(curves.values()))
    windows = plot in WINDOW_PLOTS.values()
    lines = []
    for index, curve in enumerate(curves.values()):
        x, y = plot.columns(curve).values()
        if windows:
            x, y = _with_ties_subdivided(x, y)
        dashes, colour = divmod(index, len(_COLOURS))
        end = None if windows else "o"
        lines += axes.plot(
            x,
            y,
            drawstyle=plot.draw_style,
            marker=end,
            markevery=[-1],
            color=_COLOURS[colour],
            linestyle=_DASHES[dashes % len(_DASHES)],
        )
    axes.set(title=plot.title, xlabel=plot.x_label, ylabel=plot.y_label)
    axes.grid(alpha=0.3)
    # Looking for the best place is slow among the million points that detections can give.
    corner: Any = "best" if windows else "lower right"
    for text in axes.legend(lines, list(curves), loc=corner).get_texts():
        text.set_fontfamily(font_families(text.get_text()) or [DEFAULT_FAMILY])
        text.set_parse_math(False)
        text.set_in_layout(False)
    picture = io.BytesIO()
    figure.savefig(picture, format="png", dpi=130)
    return picture.getvalue()


def _with_ties_subdivided(x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Tied windows give a straight piece of ROC, which a logarithmic axis has to bend."""
    points = np.arange(len(x))
    tied = points[:-1][(np.diff(x) != 0) & (np.diff(y) != 0)]
    along = np.union1d(points, tied[:, None] + np.geomspace(1e-4, 1, 32))
    return np.interp(along, points, x), np.interp(along, points, y)


def csv_text(plot: Plot, curves: Mapping[str, Curve]) -> Iterator[str]:
    """Every point of the curves, some thousands of lines at a time."""
    for position, (name, curve) in enumerate(curves.items()):
        columns = {"threshold": curve.thresholds, **plot.columns(curve)}
        if not position:
            yield ",".join(["name", *columns]) + "\n"
        cell = csv_cell(name)
        for start in range(0, len(curve.thresholds), _ROWS_AT_ONCE):
            part = (each[start : start + _ROWS_AT_ONCE].tolist() for each in columns.values())
            yield "".join(
                f"{cell},{at!r},{x:.10g},{y:.10g}\n" for at, x, y in zip(*part, strict=True)
            )
