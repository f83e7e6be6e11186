"""Labels for the plots that can be read, whatever script a detector's name is in."""

from collections.abc import Sequence
from contextlib import suppress
from functools import cache

lazy from matplotlib import font_manager

# It comes with matplotlib, and covers Latin, Greek and Cyrillic.
DEFAULT_FAMILY = "DejaVu Sans"


def legend_labels(names: Sequence[str]) -> dict[str, str]:
    """Each name, or if no font can show it, its place among the table's columns."""
    return {
        name: name if font_families(name) else f"detector {position} in the table"
        for position, name in enumerate(names, 1)
    }


@cache
def font_families(text: str) -> list[str] | None:
    """Installed fonts that together have every character of the text, if there are any."""
    missing, families = set(text), []
    # "Last Resort" has a placeholder for every character.
    fonts = [
        font
        for font in font_manager.fontManager.ttflist
        if (font.weight, font.style) == (400, "normal") and "Last Resort" not in font.name
    ]
    for font in sorted(fonts, key=lambda font: (font.name != DEFAULT_FAMILY, font.name)):
        with suppress(OSError, RuntimeError, ValueError):  # A font that cannot be opened.
            glyphs = font_manager.get_font(font.fname)
            if covered := {letter for letter in missing if glyphs.get_char_index(ord(letter))}:
                families.append(font.name)
                missing -= covered
        if not missing:
            return families
    return None
