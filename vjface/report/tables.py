"""The figures as rows of text, with a column for each detector, for the terminal and the page."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from vjface.terminal import counted, printable

Metrics = Mapping[str, Mapping[str, Any]]


class Table(NamedTuple):
    """The first row holds the headings."""

    title: str
    rows: list[list[str]]

    def __str__(self) -> str:
        rows = [list(map(printable, row)) for row in self.rows]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        lines = ("  ".join(map(str.ljust, row, widths, strict=True)).rstrip() for row in rows)
        return "\n".join([self.title, *lines])


def summary_tables(metrics: Metrics) -> list[Table]:
    """From the content of metrics.json: one for windows and one for images, where they apply."""
    tables = []
    if windows := _section(metrics, "windows"):
        tables.append(
            _table("Windows", {name: _window_cells(each) for name, each in windows.items()})
        )
    if images := _section(metrics, "images"):
        first = next(iter(images.values()))
        boxes = counted(first["true_boxes"], "true box", "es")
        title = f"Whole images: {boxes} in {counted(first['images'], 'image')}"
        if first["intervals"]:
            title += f", with {first['intervals']['confidence']:.0%} intervals"
        tables.append(_table(title, {name: _image_cells(each) for name, each in images.items()}))
    return tables


def size_table(metrics: Metrics) -> Table:
    columns = {
        name: dict(map(_size_cell, each["recall_by_size"]))
        for name, each in _section(metrics, "images").items()
    }
    return _table("Recall by width: at the best-F1 threshold (and at any score)", columns)


def _section(metrics: Metrics, key: str) -> dict[str, Any]:
    return {name: each[key] for name, each in metrics.items() if key in each}


def _table(title: str, columns: dict[str, dict[str, str]]) -> Table:
    labels = max(columns.values(), key=len)
    rows = [[label, *(cells.get(label, "-") for cells in columns.values())] for label in labels]
    return Table(title, [["", *columns], *rows])


def _window_cells(figures: dict[str, Any]) -> dict[str, str]:
    whole = figures["whole_cascade"]
    rates = figures["detection_rate_at"].items()
    return {
        "AUC": f"{figures['auc']:.5f}",
        "equal error rate": f"{figures['equal_error_rate']:.2%}",
        **{f"detected at false alarm rate {rate}": f"{each:.1%}" for rate, each in rates},
        "whole cascade: detected": f"{whole['detection_rate']:.1%}",
        "whole cascade: false alarm rate": f"{whole['false_alarm_rate']:.3g}",
        "positives": f"{figures['positives']:,}",
        "negatives": f"{figures['negatives']:,}",
    }


def _image_cells(figures: dict[str, Any]) -> dict[str, str]:
    intervals, best = figures["intervals"], figures["best_f1"]
    interval = intervals and intervals["average_precision"]
    cells = {"average precision": _percent(figures["average_precision"], interval)}
    usual = figures["at_default_threshold"]
    cells |= {
        "default threshold": "none" if usual["threshold"] is None else f"{usual['threshold']:.6g}",
        "precision at the default": f"{usual['precision']:.1%}",
        "recall at the default": f"{usual['recall']:.1%}",
        "false boxes at the default": f"{usual['false_positives']:,}",
    }
    for count, recall in figures["recall_at_false_positives"].items():
        interval = intervals and intervals["recall_at_false_positives"][count]
        cells[f"recall at {count} false positives"] = _percent(recall, interval)
    return cells | {
        "best F1": f"{best['f1']:.1%}",
        "at threshold": "-" if best["threshold"] is None else f"{best['threshold']:.6g}",
        "true positives at any score": f"{figures['true_positives']:,}",
        "false positives at any score": f"{figures['false_positives']:,}",
    }


def _percent(value: float, interval: list[float] | None) -> str:
    spread = f" ({100 * interval[0]:.1f}-{100 * interval[1]:.1f})" if interval else ""
    return f"{value:.1%}{spread}"


def _size_cell(band: dict[str, Any]) -> tuple[str, str]:
    upper = f"to {band['max_width']} px" if band["max_width"] else "px and more"
    label = f"{band['min_width']} {upper} ({band['true_boxes']:,})"
    return label, f"{band['recall_at_best_f1']:.1%} ({band['recall']:.1%})"
