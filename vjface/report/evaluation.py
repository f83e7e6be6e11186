"""The folder that `vjface eval` writes."""

import json
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from vjface.evaluation import ImageResult, WindowResult
from vjface.formats.atomic import replacing
from vjface.formats.folders import AnyPath
from vjface.report.legend import legend_labels
from vjface.report.page import render_page
from vjface.report.plots import IMAGE_PLOTS, WINDOW_PLOTS, csv_text, draw

FILE_NAMES = (
    *(f"{plot}.{suffix}" for plot in (*WINDOW_PLOTS, *IMAGE_PLOTS) for suffix in ("png", "csv")),
    "metrics.json",
    "report.html",
)


@dataclass
class Report:
    """Results under each detector's name, and settings to show with them."""

    windows: dict[str, WindowResult] = field(default_factory=dict)
    images: dict[str, ImageResult] = field(default_factory=dict)
    settings: dict[str, str] = field(default_factory=dict)

    def metrics(self) -> dict[str, dict[str, Any]]:
        """The content of metrics.json."""
        metrics: dict[str, dict[str, Any]] = {}
        for section, results in (("windows", self.windows), ("images", self.images)):
            for name, result in results.items():
                metrics.setdefault(name, {})[section] = result.metrics()
        for name, each in self.images.items():
            metrics[name] |= each.record()
        return metrics

    def notes(self) -> list[str]:
        skipped = (error for result in self.windows.values() for error in result.skipped)
        notes = [f"Skipped {error}" for error in dict.fromkeys(skipped)]
        notes += dict.fromkeys(note for each in self.images.values() for note in each.truth.notes)
        results: list[tuple[str, WindowResult | ImageResult]]
        results = [*self.windows.items(), *self.images.items()]
        notes += [f"{name}: {note}" for name, each in results for note in each.notes]
        return notes + [
            f"{name} is {label!r} in the plots, as no installed font has its letters"
            for name, label in self._labels().items()
            if label != name
        ]

    def _labels(self) -> dict[str, str]:
        return legend_labels(list(self.windows | self.images))

    def write(self, folder: AnyPath) -> None:
        """No file is replaced until all are written, so a failure leaves the last report whole."""
        Path(folder).mkdir(parents=True, exist_ok=True)
        with ExitStack() as pending:
            for name, parts in self._files():
                with pending.enter_context(replacing(Path(folder, name))).open("wb") as file:
                    for part in parts:
                        file.write(
                            part if isinstance(part, bytes) else part.encode(errors="replace")
                        )

    def _files(self) -> Iterator[tuple[str, Iterable[str | bytes]]]:
        pictures: dict[str, bytes] = {}
        labels = self._labels()
        results: Mapping[str, WindowResult | ImageResult]
        for plots, results in ((WINDOW_PLOTS, self.windows), (IMAGE_PLOTS, self.images)):
            curves = {name: result.curve for name, result in results.items()}
            for name, plot in plots.items() if curves else ():
                pictures[plot.title] = draw(
                    plot, {labels[key]: each for key, each in curves.items()}
                )
                yield f"{name}.png", [pictures[plot.title]]
                yield f"{name}.csv", csv_text(plot, curves)
        metrics = self.metrics()
        yield "metrics.json", [json.dumps(metrics, indent=2, allow_nan=False), "\n"]
        page = render_page(metrics, self.images, pictures, self.settings, self.notes())
        yield "report.html", [page]
