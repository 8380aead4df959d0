"""Text counts as typed, so two spellings of one name are two things. Most often that is a slip."""

import logging
import unicodedata
from collections.abc import Iterable

import pyarrow as pa

logger = logging.getLogger(__name__)

_COMPARED = 20_000


def warn_of_lookalikes(place: str, kind: str, distinct: pa.Array) -> None:
    """Name the first two values that differ only as `Bob` and `bob`, or as `1`, `01` and `1.0`."""
    seen: dict[str, str] = {}
    # Of a long list the end is compared, which is where ids that found no match are put.
    for text in distinct[-_COMPARED:].to_pylist():
        if text and (twin := seen.setdefault(_loose(text), text)) != text:
            shown = (name.replace("\0", ": ") for name in (twin, text))
            logger.warning("%s: %a and %a look alike, but count as two %s", place, *shown, kind)
            return


def lookalike(text: str, others: Iterable[str]) -> str | None:
    """The first of `others` that differs from `text` only in such a way."""
    loose = _loose(text)
    return next((other for other in others if _loose(other) == loose), None)


def _loose(text: str) -> str:
    scope, mark, text = text.rpartition("\0")
    return (
        scope
        + mark
        + unicodedata.normalize("NFKC", text).casefold().removesuffix(".0").rstrip(".").lstrip("0")
    )
