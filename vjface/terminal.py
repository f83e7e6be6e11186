"""Text for a terminal: readable, and shown but not obeyed."""

import re

# Control codes, marks that reorder a line, and the bytes of a name that is not UTF-8.
_UNSAFE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(line: str) -> str:
    """The line with its control codes spelled out, as Python would spell them."""
    return _UNSAFE.sub(lambda match: ascii(match[0])[1:-1], line)


def counted(count: int, noun: str, plural: str = "s") -> str:
    """As in "1 box" and "2,000 boxes"."""
    return f"{count:,} {noun}{'' if count == 1 else plural}"
