"""Phrases that the readers' and writers' messages share."""

from collections.abc import Callable, Sequence


def count(number: int, noun: str) -> str:
    """
    >>> count(1, "row"), count(1200, "row")
    ('1 row', '1,200 rows')
    """
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def quote(text: str, limit: int = 60) -> str:
    """The user's text in quotes, on one line, and cut if it is long."""
    text = text.replace("\0", ": ")  # between an id and its scope
    return repr(text if len(text) <= limit else text[:limit] + "...")


def listing(names: Sequence[str], limit: int = 6, show: Callable[[str], str] = quote) -> str:
    """
    >>> listing(["a", "b", "c"], limit=2)
    "'a', 'b' and 1 more"
    """
    shown = ", ".join(map(show, names[:limit]))
    return shown if len(names) <= limit else f"{shown} and {len(names) - limit:,} more"
