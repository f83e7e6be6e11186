"""report.html: one page that needs no other file. All text goes through `escape`."""

from base64 import b64encode
from collections.abc import Mapping, Sequence
from html import escape

from vjface.evaluation.image_result import ImageResult
from vjface.evaluation.matching import FALSE_POSITIVE
from vjface.report import gallery
from vjface.report.tables import Metrics, Table, size_table, summary_tables

_HEAD = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>vjface evaluation</title>
<style>
body { font: 15px/1.45 system-ui, sans-serif; color: #1c1c1c; background: #fff;
       max-width: 1150px; margin: 2em auto; padding: 0 1em; overflow-wrap: break-word }
h2 { font-size: 1.2em; margin: 1.8em 0 .5em }
h3 { font-size: 1em; margin-bottom: .5em }
.wide { overflow-x: auto }
table { border-collapse: collapse; font-variant-numeric: tabular-nums }
th, td { padding: .25em 1.4em .25em 0; text-align: left; border-bottom: 1px solid #ddd }
tbody th { font-weight: normal; color: #555; white-space: nowrap }
.note { background: #fff6dd; border-left: 4px solid #e69f00; padding: .5em .8em }
.plots img { width: 560px; max-width: 100% }
.gallery { display: flex; flex-wrap: wrap; gap: 14px }
figure { margin: 0; width: 128px; font-size: 12px; line-height: 1.3 }
figure img { display: block; margin-bottom: 3px }
figcaption span { display: block; color: #555 }
</style>
<h1>vjface evaluation</h1>"""


def render_page(
    metrics: Metrics,
    images: Mapping[str, ImageResult],
    plots: Mapping[str, bytes],
    settings: Mapping[str, str],
    notes: Sequence[str],
) -> str:
    """`plots` holds a PNG under each plot's title."""
    parts = [_HEAD, *(f'<p class="note">{escape(note)}</p>' for note in notes)]
    parts += map(_table, summary_tables(metrics))
    pictures = "".join(_picture(png, "png", title) for title, png in plots.items())
    parts.append(f'<h2>Curves</h2><div class="plots">{pictures}</div>')
    if images:
        parts.append(_table(size_table(metrics)))
    parts.append(_table(Table("Settings", [[], *map(list, settings.items())])))
    parts += (_mistakes(name, result) for name, result in images.items())
    return "\n".join([*parts, "</html>\n"])


def _table(table: Table) -> str:
    headings, *rows = [[escape(cell) for cell in row] for row in table.rows]
    head = "".join(f'<th scope="col">{cell}</th>' for cell in headings)
    body = "\n".join(
        f'<tr><th scope="row">{label}</th>{"".join(f"<td>{cell}</td>" for cell in cells)}</tr>'
        for label, *cells in rows
    )
    return (
        f'<h2>{escape(table.title)}</h2><div class="wide">'
        f"<table><thead><tr>{head}</tr></thead><tbody>{body}</tbody></table></div>"
    )


def _picture(content: bytes, kind: str, description: str) -> str:
    encoded = b64encode(content).decode()
    return f'<img alt="{escape(description)}" src="data:image/{kind};base64,{encoded}">'


def _mistakes(name: str, result: ImageResult) -> str:
    wrong, missed = int((result.outcomes == FALSE_POSITIVE).sum()), int(result.missed.sum())
    return "\n".join(
        [
            f"<h2>Mistakes of {escape(name)}</h2>",
            "<p>Detections are red, true boxes green and ignored ones grey.</p>",
            _gallery("Most confident false positives", gallery.false_positives(result), wrong),
            _gallery("Missed at the best-F1 threshold", gallery.missed_faces(result), missed),
        ]
    )


def _gallery(title: str, mistakes: list[gallery.Mistake], total: int) -> str:
    count = f"{len(mistakes)} of {total:,}" if total else "none"
    figures = "\n".join(map(_figure, mistakes))
    return f'<h3>{title}: {count}</h3><div class="gallery">{figures}</div>'


def _figure(mistake: gallery.Mistake) -> str:
    picture = _picture(mistake.picture, "jpeg", mistake.name) if mistake.picture else ""
    box = ", ".join(f"{value:.0f}" for value in mistake.box)
    lines = [mistake.name, box] + ([] if picture else ["(image not found)"])
    details = "".join(f"<span>{escape(line)}</span>" for line in lines)
    return f"<figure>{picture}<figcaption>{escape(mistake.caption)}{details}</figcaption></figure>"
