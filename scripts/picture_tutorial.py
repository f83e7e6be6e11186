"""Remake the pictures of docs/method.md by running its program. Run scripts/demo first."""

import re
from contextlib import chdir
from pathlib import Path
from types import SimpleNamespace

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

import vjface
from vjface.boosting.stumps import Stump
from vjface.report.features import pixel_weights

ROOT = Path(__file__).parents[1]
SIDE = 25
FACE, OTHER = "#E69F00", "#0072B2"
# Where a face is lighter, and where it is darker.
OVERLAY = np.array([(0, 0, 0, 0), (1, 0.85, 0.1, 0.6), (0, 0.25, 0.9, 0.55)])


def show(axes: Axes, pixels: np.ndarray, title: str, **options: object) -> None:
    axes.imshow(pixels, **{"cmap": "gray", "interpolation": "nearest", **options})
    axes.set_title(title, size=10)
    axes.set_axis_off()


def outline(axes: Axes, x: int, y: int, colour: str, width: float = 2) -> None:
    axes.add_patch(Rectangle((x - 0.5, y - 0.5), SIDE, SIDE, fill=False, ec=colour, lw=width))


def show_feature(axes: Axes, run: SimpleNamespace, stump: Stump, title: str) -> None:
    show(axes, run.windows[run.labels == 1].mean(axis=0), title)
    weights = pixel_weights(run.features[stump.feature], (SIDE, SIDE)) * stump.polarity
    axes.imshow(OVERLAY[np.sign(weights).astype(int)], interpolation="nearest")


def integral(figure: Figure, run: SimpleNamespace) -> None:
    left, right = figure.subplots(1, 2)
    x, y = 44, 16
    show(left, run.photo, "photo")
    show(right, run.table, "table: the sum is D - B - C + A", cmap="bone")
    for axes in (left, right):
        outline(axes, x, y, FACE)
    for name, (down, across) in zip("ABCD", np.ndindex(2, 2), strict=True):
        label = (x - 5 + across * (SIDE + 9), y - 4 + down * (SIDE + 9))
        right.text(*label, name, color="white", ha="center", va="center")


def stump(figure: Figure, run: SimpleNamespace) -> None:
    left, right = figure.subplots(1, 2, width_ratios=(1, 1.7))
    show_feature(left, run, run.stump, "a face is lighter under yellow")
    values = run.values[:, run.stump.feature]
    bins = np.histogram_bin_edges(values, 40)
    for label, name, colour in ((-1, "other windows", OTHER), (1, "faces", FACE)):
        right.hist(values[run.labels == label], bins, color=colour, alpha=0.8, label=name)
    right.axvline(run.stump.threshold, color="black", linestyle="--", label="threshold")
    right.set(xlabel="the feature's value", ylabel="windows")
    right.legend(frameon=False)


def boosting(figure: Figure, run: SimpleNamespace) -> None:
    grid = figure.add_gridspec(2, 4, width_ratios=(1, 1, 1, 2.4))
    for number, each in enumerate(run.strong.stumps[:6]):
        axes = figure.add_subplot(grid[divmod(number, 3)])
        show_feature(axes, run, each, f"{number + 1}: vote {each.vote:.1f}")
    axes = figure.add_subplot(grid[:, 3])
    values = vjface.feature_values(run.unseen, run.features)
    for rounds, colour in ((1, "gray"), (3, OTHER), (20, FACE)):
        scores = run.strong._replace(stumps=run.strong.stumps[:rounds]).score(values)
        curve = vjface.roc_curve(run.truth, scores)
        label = f"{rounds}: AUC {curve.auc:.2f}"
        axes.plot(curve.false_alarm_rate, curve.recall, color=colour, label=label)
    axes.set(xlabel="false alarm rate", ylabel="detection rate", xlim=(-0.01, 0.5))
    axes.legend(title="rounds", frameon=False, loc="lower right")


def sliding(figure: Figure, run: SimpleNamespace) -> None:
    left, right = figure.subplots(1, 2)
    scores = run.scores.reshape(run.grid.shape[:2])
    show(left, scores, "scores: lighter is higher", cmap="magma")
    show(right, run.photo, f"{(scores > 0).sum()} of {scores.size:,} windows score above 0")
    for y, x in 2 * np.argwhere(scores > 0):
        outline(right, x, y, "#56B4E9", 0.6)
    outline(right, 2 * run.column, 2 * run.row, FACE, 2.5)


def main() -> None:
    page = (ROOT / "docs" / "method.md").read_text("utf-8")
    names: dict[str, object] = {}
    with chdir(ROOT):
        exec("\n".join(re.findall(r"(?s)```python\n(.*?)```", page)), names)
    for draw in (integral, stump, boosting, sliding):
        figure = Figure(
            figsize=(6.4 if draw in (integral, sliding) else 8, 3.2), layout="constrained"
        )
        draw(figure, SimpleNamespace(**names))
        figure.savefig(ROOT / "docs" / "pictures" / f"{draw.__name__}.png", dpi=100)


if __name__ == "__main__":
    main()
