"""Values out of parsed JSON, with a plain cause when one is missing or of the wrong kind."""

from typing import Any

from vjface.formats.annotations.table import number, refuse_angle


def member(entry: Any, key: str, *kinds: type) -> Any:
    if not isinstance(entry, dict) or key not in entry:
        raise ValueError(f"{key!r} is missing")
    value = entry[key]
    if type(value) not in kinds:
        raise ValueError(f"{key!r} cannot be {str(value)[:40]!r}")
    return value


def as_real(value: Any) -> float:
    """Some programs put their numbers in quotes."""
    return value if type(value) is float else number(str(value))


def real(entry: Any, key: str) -> float:
    return as_real(member(entry, key, float, int, str))


def word(entry: Any, key: str) -> str:
    """A name or an id as text, so that 7, 7.0 and "7" are one."""
    value = member(entry, key, int, str, float)
    return str(int(value) if isinstance(value, float) and value.is_integer() else value).strip()


def first_word(entry: dict[str, Any], *keys: str) -> str | None:
    """The `word` under the first of these keys that has one."""
    return next((word(entry, key) for key in keys if entry.get(key) is not None), None)


def check_upright(entry: dict[str, Any], *keys: str) -> None:
    """A true box must have no angle under any of these keys."""
    for key in keys:
        if entry.get(key) and score_of(entry) is None:
            refuse_angle(key, as_real(entry[key]))


def score_of(entry: dict[str, Any]) -> float | None:
    key = "score" if "score" in entry else "confidence"
    return None if entry.get(key) is None else real(entry, key)
