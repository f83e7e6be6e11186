"""The layout that WIDER FACE and FDDB share: a name, a count, then that many lines of numbers."""

import re
from collections.abc import Iterable, Iterator

from vjface.formats.annotations.table import BoxTable, numbers

# As `vjface detect` names them, after the first.
_LATER_PAGE = re.compile(r"(.*)\.page\d+")


def counted_rows(table: BoxTable, texts: Iterable[str]) -> Iterator[tuple[int, list[float]]]:
    """Each line of numbers, with its image's index. An image that is listed again counts once."""
    listings: dict[int, int] = {}
    previous = None
    for text in texts:
        lines = table.filled_lines(text)
        for name in lines:
            # WIDER follows a count of 0 with one line of zeros.
            if len(words := name.split()) > 1 and set(words) == {"0"}:
                continue
            later = _LATER_PAGE.fullmatch(name)
            if later and later[1] == previous:
                table.later_page_boxes += len(list(_rows(lines, name)))
                continue
            previous, image, rows = name, table.add_image(name), []
            for row in _rows(lines, name):
                rows.append(tuple(row))
                if image not in listings:
                    yield image, row
            listing = hash(frozenset(rows))
            if listings.setdefault(image, listing) != listing:
                raise ValueError(f"{name[:80]!r} is listed twice, with different boxes")


def _rows(lines: Iterator[str], name: str) -> Iterator[list[float]]:
    count = next(lines, "")
    if not count.isdecimal():
        raise ValueError(f"expected the count of boxes in {name[:80]!r}, not {count[:40]!r}")
    for _ in range(int(count)):
        line = next(lines, None)
        if line is None:
            raise ValueError(f"the file ends before the {count} boxes of {name[:80]!r} do")
        yield numbers(line)
