"""Where a table starts in its text, what separates its cells, and whether it has a header."""

import csv
import logging
import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from leman.errors import LemanError
from leman.io.numbers import is_missing_marker, looks_numeric
from leman.io.wording import count, quote

logger = logging.getLogger(__name__)

WHITESPACE = " "
# In order of preference: a semicolon table may be full of decimal commas, and any table of spaces.
_SEPARATORS = ("\t", ";", ",", "|", WHITESPACE)
_SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "space": WHITESPACE, "whitespace": WHITESPACE}
_COMMENT_MARKS = ("#", "%")
_SAMPLE_LINES = 200
_SAMPLE_BYTES = 1 << 16
_TITLE_LINES = 12
_LINE = re.compile(rb"[^\r\n]*(?:\r\n?|\n)|[^\r\n]+")


@dataclass(frozen=True)
class Dialect:
    """The user's word on a table's text. None leaves it to be found.

    Attributes:
        shared: Whether there are two tables, of which the user may plainly mean only one.
    """

    sep: str | None = None
    header: bool | None = None
    encoding: str | None = None
    shared: bool = False


@dataclass(frozen=True)
class Clues:
    """What one kind of table tells about its first row.

    Attributes:
        is_header: Whether a row holds names that are expected here.
        is_data: Whether the first row is known to be data, given the rows below it.
        default: Whether to take the first row for a header when nothing tells.
    """

    is_header: Callable[[Sequence[str]], bool]
    is_data: Callable[[Sequence[str], Sequence[Sequence[str]]], bool]
    default: Callable[[Sequence[str]], bool]


@dataclass(frozen=True)
class Layout:
    """The first row, header or not, is on line number `line` and starts at byte `offset`."""

    separator: str
    width: int
    line: int
    offset: int
    header: bool
    unsure_of_header: bool


@dataclass(frozen=True)
class _Line:
    number: int
    offset: int
    text: str

    @property
    def is_comment(self) -> bool:
        return self.text.lstrip().startswith(_COMMENT_MARKS)

    def cells(self, separator: str) -> list[str]:
        text = self.text.replace("\t", " ").strip() if separator == WHITESPACE else self.text
        try:
            return [
                cell.strip() for cell in next(csv.reader([text], delimiter=separator, skipinitialspace=True))
            ]
        except csv.Error:
            return [text]

    def uncommented(self) -> "_Line":
        text = self.text.lstrip("#% ")
        return _Line(self.number, self.offset + len(self.text) - len(text), text)


def find_layout(path: Path, data: bytes, dialect: Dialect, clues: Clues) -> Layout:
    comments, lines = _sample(data)
    separator = _given_separator(dialect, lines or comments)
    if lines and (declared := re.fullmatch(r'"?sep=(.)"?\s*', lines[0].text)):  # a line meant for Excel
        separator, lines = separator or _check_separator(declared[1]), lines[1:]
    if not lines and not comments:
        raise LemanError(f"{path}: the file is empty.")
    separator = separator or _guess_separator(path, lines or comments, clues)
    lines = [line for line in lines if any(line.cells(separator))]
    if not _is_named(lines[:1], separator, clues):
        comments, lines = _reclaim_comments(path, comments, lines, separator, clues)
    if not lines:
        raise LemanError(f"{path}: the file holds no rows, only comments or blank lines.")
    if comments:
        logger.info("%s: skipped %s", path, count(len(comments), "comment line"))

    rows = [line.cells(separator) for line in lines]
    start = 0 if dialect.header is False and not dialect.shared else _find_start(rows, clues)
    if start:
        full = any(len(row) == len(rows[start]) and all(row) for row in rows[:start])
        logger.log(
            logging.WARNING if full else logging.INFO,
            "%s: skipped %s above the header on line %d%s",
            *(path, count(start, "line"), lines[start].number, "; --no-header keeps them" if full else ""),
        )
    first = lines[start]
    header = _choose_header(f"{path}, line {first.number}", rows[start], rows[start + 1 :], dialect, clues)
    has_header = clues.default(rows[start]) if header is None else header
    return Layout(separator, len(rows[start]), first.number, first.offset, has_header, header is None)


def _sample(data: bytes) -> tuple[list[_Line], list[_Line]]:
    """The comment lines at the top, and the first lines after them. Blank lines are in neither."""
    comments: list[_Line] = []
    lines: list[_Line] = []
    for number, match in enumerate(_LINE.finditer(data), start=1):
        line = _Line(number, match.start(), match[0].decode().rstrip("\r\n"))
        if line.text.strip():
            (comments if not lines and line.is_comment else lines).append(line)
        enough = len(lines) > _TITLE_LINES and line.offset - lines[0].offset > _SAMPLE_BYTES
        if enough or len(lines) == _SAMPLE_LINES:
            break
    return comments, lines


def _given_separator(dialect: Dialect, lines: list[_Line]) -> str | None:
    if dialect.sep is None:
        return None
    separator = _check_separator(_SEPARATOR_NAMES.get(dialect.sep.lower(), dialect.sep))
    meant_for_other = dialect.shared and _usual_width([line.cells(separator) for line in lines])[0] < 2
    return None if meant_for_other else separator


def _check_separator(separator: str) -> str:
    if len(separator) != 1 or not separator.isascii() or separator in '"\r\n\0':
        raise LemanError(f"--sep {quote(separator)}: give one ASCII character, 'tab' or 'whitespace'.")
    return separator


def _usual_width(rows: Sequence[Sequence[str]]) -> tuple[int, float]:
    """The commonest number of cells, the greater of a tie, and the share of rows that have it."""
    counts = Counter(map(len, rows))
    width = max(counts, key=lambda width: (counts[width], width), default=0)
    return width, counts[width] / max(len(rows), 1)


def _is_named(lines: list[_Line], separator: str, clues: Clues) -> bool:
    return any(clues.is_header(line.cells(separator)) for line in lines)


def _guess_separator(path: Path, lines: list[_Line], clues: Clues) -> str:
    """The separator under which a header appears, else the one that splits most lines evenly."""
    splits = {separator: [line.cells(separator) for line in lines] for separator in _SEPARATORS}
    shapes = {separator: _usual_width(rows) for separator, rows in splits.items()}
    for number in range(min(len(lines), _TITLE_LINES)):
        named = [
            separator
            for separator, rows in splits.items()
            if clues.is_header(rows[number])
            # Any title splits at its spaces, and one of its words may be a column's name.
            and ((number == 0 and separator != WHITESPACE) or len(rows[number]) == shapes[separator][0])
        ]
        if named:
            return max(named, key=lambda s: (s != WHITESPACE and len(splits[s][number]) > 1, s == ","))

    shares = {separator: share for separator, (width, share) in shapes.items() if width > 1}
    if WHITESPACE in shares:
        width, share = shapes[WHITESPACE]
        mixed_with_tabs = shapes["\t"][0] == width
        decimal_commas = width > 2 and not any(
            re.search(r"[;|\t]|^\S*,|(?<!\d),|,(?!\d)", line.text) for line in lines
        )
        if decimal_commas and share >= shares.get(",", 0):
            return WHITESPACE
        if not mixed_with_tabs:  # a ragged CSV with spaces in its cells must fail, not fall to this
            shares[WHITESPACE] = min(share, 0.5)
    best = max(shares, key=lambda separator: shares[separator], default=",")
    rivals = [separator for separator in shares if shapes[separator][1] == 1]
    if "|" in rivals and best != "\t" and len(rivals) > 1:
        logger.warning("%s: more than one separator fits; took %r, and --sep overrules it", path, best)
    return best


def _reclaim_comments(
    path: Path, comments: list[_Line], lines: list[_Line], separator: str, clues: Clues
) -> tuple[list[_Line], list[_Line]]:
    """Take back the last comment lines if they are a header (`# source target`) or rows (`#tag,#other`)."""
    if not comments:
        return comments, lines
    rows = [line.cells(separator) for line in lines or comments]
    width, _ = _usual_width(rows)
    header = comments[-1].uncommented()
    if header.text and len(cells := header.cells(separator)) == width and clues.is_header(cells):
        return comments[:-1], [header, *lines]

    start = len(comments)
    while (
        start and re.match(r"[#%]\w", (row := comments[start - 1].cells(separator))[0]) and len(row) == width
    ):
        start -= 1
    if start == len(comments):
        return comments, lines
    mark = comments[start].text.lstrip()[0]
    if any(cell.startswith(mark) for row in rows for cell in (row if lines else row[1:])):
        return comments[:start], [*comments[start:], *lines]
    logger.warning(
        "%s, line %d: taken for a comment; if it is a row, put its first cell in double quotes",
        *(path, comments[start].number),
    )
    return comments, lines


def _find_start(rows: list[list[str]], clues: Clues) -> int:
    """How many rows of titles stand above the header. Without an evident header, none is skipped."""
    width, _ = _usual_width(rows[_TITLE_LINES:] or rows)
    for start, row in enumerate(rows[:_TITLE_LINES]):
        if clues.is_header(row) and start == 0 and len(row) > 1:
            return 0
        if (
            len(row) == width
            and clues.is_header(row)
            and not clues.is_data(row, rows[:start] + rows[start + 1 :])
        ):
            return start
    for start, row in enumerate(rows[:_TITLE_LINES]):
        if len(row) == width and sum(map(bool, row)) >= min(width, 2):
            return start if _header_by_content(row, rows[start + 1 :], clues) else 0
    return 0


def _choose_header(
    place: str, first: list[str], rest: list[list[str]], dialect: Dialect, clues: Clues
) -> bool | None:
    if clues.is_header(first):
        if dialect.header is None and clues.is_data(first, [row for row in rest if row != first]):
            logger.warning("%s: taken for a header, though it holds an id; --no-header overrules it", place)
        if dialect.header is False and dialect.shared:
            logger.info("%s: this is plainly a header, so --no-header holds for the other table only", place)
        return dialect.header is not False or dialect.shared
    found = _header_by_content(first, rest, clues)
    if dialect.header and dialect.shared and found is False:
        logger.warning("%s: --header holds for both tables, but this row looks like data", place)
    if dialect.header is None and found:
        logger.info("%s: taken for a header; --no-header overrules it", place)
    return found if dialect.header is None else dialect.header


def _header_by_content(first: list[str], rest: list[list[str]], clues: Clues) -> bool | None:
    """A header differs in form from the cells below it: `age` above numbers, `user` above `u17`."""
    rest = [row for row in rest if len(row) == len(first)]
    if clues.is_data(first, rest):
        return False
    verdicts = set()
    for cell, *below in zip(first, *rest, strict=True):
        forms = {_form(value) for value in below if not is_missing_marker(value)}
        if len(forms) == 1 and "0" in (form := forms.pop()) and not is_missing_marker(cell):
            verdicts.add(_form(cell) != form)
    if len(verdicts) == 1:
        return verdicts.pop()
    if not rest and all(map(looks_numeric, first)):
        return False
    return None


def _form(cell: str) -> str:
    return "0" if looks_numeric(cell) else re.sub(r"\d+", "0", cell)
