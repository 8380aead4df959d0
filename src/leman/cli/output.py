"""What commands print: results on standard output, notes on standard error."""

import json
import logging
import math
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any


def print_json(result: Mapping[str, Any]) -> None:
    """Print one line of strict JSON, in which NaN and infinities are null."""
    print(json.dumps(_plain(result), allow_nan=False), flush=True)


def print_rows(rows: Sequence[tuple[str, str]]) -> None:
    """Print names and values in two aligned columns."""
    width = max((len(name) for name, _ in rows), default=0)
    text = "".join(f"{name:<{width}}  {value}".rstrip(" ") + "\n" for name, value in rows)
    # A console that is not UTF-8 must not cost the user a result over one letter of a column name.
    encoding = sys.stdout.encoding or "utf-8"
    print(text.encode(encoding, "backslashreplace").decode(encoding), end="", flush=True)


@contextmanager
def notes_on_stderr() -> Iterator[None]:
    """Show the library's log records as `note: ...` and `warning: ...`."""
    logger, handler = logging.getLogger("leman"), _NoteHandler()
    level = logger.level
    logger.addHandler(handler)
    logger.setLevel(logging.INFO)
    try:
        yield
    finally:
        logger.removeHandler(handler)
        logger.setLevel(level)


class _NoteHandler(logging.Handler):
    """Says each thing once, though every run of a command may log it."""

    def __init__(self) -> None:
        super().__init__()
        self._said: set[str] = set()

    def emit(self, record: logging.LogRecord) -> None:
        if (message := record.getMessage()) in self._said:
            return
        self._said.add(message)
        kind = "warning" if record.levelno >= logging.WARNING else "note"
        # Looked up each time: a progress bar swaps sys.stderr while it is shown.
        print(f"{kind}: {message}", file=sys.stderr)


def _plain(value: Any) -> Any:
    if hasattr(value, "tolist"):
        if value.dtype.kind in "iuU" or (value.dtype.kind == "f" and math.isfinite(value.sum())):
            return value.tolist()  # a large array is not walked for nothing
        value = value.tolist()
    if isinstance(value, Mapping):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
