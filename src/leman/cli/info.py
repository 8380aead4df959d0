"""`leman info`."""

import logging
import sys
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from leman.cli.options import DataOptions, JsonFlag, reads_data
from leman.cli.output import print_json, print_rows

_SHOWN = 8
# Within this of 0, assortativity says that neighbours are hardly more or less alike than any two nodes.
_WEAK = 0.1

Facts = Mapping[str, Any]
Rows = Iterator[tuple[str, str]]


@reads_data
def info(data: DataOptions, json: JsonFlag = False) -> None:
    """Describe DATA: its size and shape, its targets, the use of each column, and what reading changed."""
    _, facts = read_and_describe(data)
    if json:
        print_json(facts)
        return
    sections = _counts(facts), _shape(facts), _targets(facts), _inputs(facts), _changes(facts)
    rows = [row for section in map(list, sections) if section for row in (("", ""), *section)]
    print_rows(rows[1:])


def read_and_describe(data: DataOptions) -> tuple[Any, Facts]:
    """The graph or set, and what `--json` prints about it."""
    from leman.overview import describe

    with _logged() as notes:
        read = data.read()
    with data.blamed(read):
        return read, describe(read) | {"reading_notes": notes}


@contextmanager
def _logged() -> Iterator[list[str]]:
    """The distinct messages that the library logs meanwhile."""
    messages: list[str] = []

    class Keeper(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            if (message := record.getMessage()) not in messages:
                messages.append(message)

    logging.getLogger("leman").addHandler(keeper := Keeper())
    try:
        yield messages
    finally:
        logging.getLogger("leman").removeHandler(keeper)


def _counts(facts: Facts) -> Rows:
    for key in "graphs", "nodes", "edges", "self_loops", "duplicate_edges", "isolated_nodes":
        yield key.replace("_", " "), f"{facts[key]:,}"
    for key in "directed", "weighted":
        yield key, "yes" if facts[key] else "no"


def _shape(facts: Facts) -> Rows:
    if sizes := facts["graph_sizes"]:
        empty = f"; {facts['empty_graphs']:,} empty" if facts["empty_graphs"] else ""
        yield "nodes per graph", _range(sizes) + empty
    for key in ("in_degrees", "out_degrees") if facts["directed"] else ("degrees",):
        if facts[key]:
            yield key.replace("_", "-"), _range(facts[key])
    components, largest = facts["components"], facts["largest_component"]
    if sizes:
        yield "components", f"{components:,}; graphs with more than one: {facts['disconnected_graphs']:,}"
    elif components > 1:
        yield "components", f"{components:,}; the largest has {_share(largest, facts['nodes'])} of the nodes"
    else:
        yield "components", f"{components}"


def _targets(facts: Facts) -> Rows:
    details, rows = facts["target_details"], "graphs" if facts["graph_sizes"] else "nodes"
    for target in details[: 2 * _SHOWN]:
        name, labelled, classes = target["name"] or "", target["labelled"], target["classes"]
        kind = f"{len(classes):,} class{'es' * (len(classes) > 1)}" if classes else "a quantity"
        yield (
            "target",
            f"{name}: {kind}, on {labelled:,} of {facts[rows]:,} {rows}" if labelled else f"{name}: empty",
        )
        if classes:
            yield "  classes", _some(f"{one['class']}: {_share(one['count'], labelled)}" for one in classes)
        if target["values"]:
            yield "  values", _range(target["values"])
        if likeness := _likeness(target):
            yield "  homophily", likeness
    if len(details) > 2 * _SHOWN:
        yield "target", f"{len(details) - 2 * _SHOWN:,} more, which --json lists"
    if facts["split"]:
        yield "split", ", ".join(f"{count:,} {part}" for part, count in facts["split"].items())


def _likeness(target: Facts) -> str | None:
    if (score := target["assortativity"]) is None:
        return None
    verdict = (
        "tend to be alike"
        if score > _WEAK
        else "tend to differ"
        if score < -_WEAK
        else "are much like any two nodes"
    )
    if target["homophily"] is None:
        return f"neighbours {verdict}: their values correlate by {score:.2f}"
    share, chance = target["homophily"], target["homophily_by_chance"]
    return f"neighbours {verdict}: {share:.0%} of edges stay within a class, {chance:.0%} by chance"


def _inputs(facts: Facts) -> Rows:
    degrees = facts["inputs_are_degrees"]
    yield (
        "node inputs",
        f"{facts['node_inputs']:,}" + ", from degrees: no feature tells the nodes apart" * degrees,
    )
    yield from _column_uses(facts["node_column_uses"])
    if facts["features"]:
        yield "  features", f"a matrix of width {facts['features']:,}"
    if facts["edge_inputs"] or facts["edge_column_uses"]:
        yield "edge inputs", f"{facts['edge_inputs']:,}, for the models that take edge features"
        yield from _column_uses(facts["edge_column_uses"])


def _column_uses(uses: Mapping[str, Facts]) -> Rows:
    groups, reasons = defaultdict(list), defaultdict(list)
    for name, use in uses.items():
        if use["use"] == "left out":
            reasons[use["reason"]].append(name)
            continue
        groups[use["use"]].append(f"{name} ({use['categories']:,})" if "categories" in use else name)
        for remark in "logarithmic", "gaps":
            groups[remark] += [name] * use.get(remark, False)
    labels = {
        "number": "numbers",
        "category": "categories",
        "logarithmic": "on log scale",
        "gaps": "gaps flagged",
    }
    yield from ((f"  {label}", _some(groups[key])) for key, label in labels.items() if groups[key])
    yield from (("  left out", f"{_some(names)}: {reason}") for reason, names in reasons.items())


def _changes(facts: Facts) -> Rows:
    if rejected := facts["rejected_molecules"]:
        yield "rejected", f"{rejected:,} of the molecules, which count above as empty graphs"
    notes = facts["reading_notes"]
    if notes and sys.stdout.isatty() and sys.stderr.isatty():  # they are on the screen already
        yield "in reading", "see the notes above for what was dropped, merged or guessed"
        return
    for number, line in enumerate("\n".join(notes or ["nothing was dropped or merged"]).splitlines()):
        yield "" if number else "in reading", line


def _range(summary: Facts) -> str:
    least, median, mean, most = (_number(summary[key]) for key in ("min", "median", "mean", "max"))
    return f"{least} to {most}, median {median}, mean {mean}"


def _number(value: float) -> str:
    return f"{value:,.0f}" if 1000 <= abs(value) < 1e15 else f"{value:.4g}"


def _share(part: int, whole: int) -> str:
    return f"{part:,} ({part / whole:.1%})"


def _some(texts: Iterable[str]) -> str:
    from leman.io.wording import listing

    return listing(list(texts), _SHOWN, str)
