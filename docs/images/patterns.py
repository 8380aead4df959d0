"""Draw patterns.svg, beside this file: each pattern of 4 and of 5 nodes as the graph that it traces."""

import cmath
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path

from leman import walks

COLUMNS, CELL_WIDTH, CELL_HEIGHT, HEADING = 5, 140, 128, 30
RADIUS, NODE = 38, 10
INK, CYCLE = "#334155", "#c2410c"


def xy(point: complex) -> str:
    return f"{point.real:.0f} {point.imag:.0f}"


def arrow(source: complex, destination: complex, bend: float) -> str:
    control = (source + destination) / 2 - 1j * bend * (destination - source) / abs(destination - source)
    start, end = (
        point + gap * (control - point) / abs(control - point)
        for point, gap in ((source, NODE), (destination, NODE + 2))
    )
    return f'<path d="M{xy(start)}Q{xy(control)} {xy(end)}"/>'


def drawing(pattern: list[int], number: int, centre: complex) -> Iterator[str]:
    size, steps = max(pattern), list(pairwise(pattern))
    turn = 2 * cmath.pi / size
    places = {v + 1: centre + cmath.rect(RADIUS, cmath.pi / 2 + turn * (v + 0.5)) for v in range(size)}
    has_cycle = len(set(map(frozenset, steps))) >= size
    yield f'<g fill="none" stroke="{CYCLE if has_cycle else INK}" marker-end="url(#tip{has_cycle:d})">'
    for i, step in enumerate(steps):
        is_repeated = steps.count(step) + steps.count(step[::-1]) > 1
        yield arrow(places[step[0]], places[step[1]], is_repeated * (11 + 20 * steps[:i].count(step)))
    yield "</g>"
    for rank, place in places.items():
        x, y, fill, ink = (
            round(place.real),
            round(place.imag),
            *((INK, "#fff") if rank == 1 else ("#fff", INK)),
        )
        yield f'<circle cx="{x}" cy="{y}" r="{NODE}" fill="{fill}" stroke="{INK}"/>'
        yield f'<text x="{x}" y="{y + 4}" fill="{ink}">{rank}</text>'
    caption = f'<tspan font-weight="bold">{"".join(map(str, pattern))}</tspan> (row {number})'
    yield f'<text x="{centre.real:.0f}" y="{centre.imag + RADIUS + 22:.0f}">{caption}</text>'


def picture() -> str:
    parts, top = [], 0
    for length in (4, 5):
        parts.append(f'<text x="12" y="{top + 22}" text-anchor="start" font-size="15">Length {length}</text>')
        for number, pattern in enumerate(walks.patterns(length).tolist()):
            row, column = divmod(number, COLUMNS)
            centre = complex(
                CELL_WIDTH * (column + 0.5), top + HEADING + CELL_HEIGHT * row + RADIUS + NODE + 4
            )
            parts.append("".join(drawing(pattern, number, centre)))
        top += HEADING + CELL_HEIGHT * (row + 1)
    tips = (
        f'<marker id="tip{i}" viewBox="0 0 8 6" refX="7" refY="3" markerWidth="8" markerHeight="6" '
        f'orient="auto"><path d="M0 0L8 3L0 6z" fill="{color}"/></marker>'
        for i, color in enumerate((INK, CYCLE))
    )
    head = (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{COLUMNS * CELL_WIDTH}" height="{top}" '
        f'viewBox="0 0 {COLUMNS * CELL_WIDTH} {top}" font-family="sans-serif" font-size="12" '
        f'text-anchor="middle" fill="{INK}">'
    )
    return "\n".join([head, *tips, '<rect width="100%" height="100%" fill="#fff"/>', *parts, "</svg>\n"])


if __name__ == "__main__":
    Path(__file__).with_suffix(".svg").write_text(picture(), "utf-8")
