"""`leman dedupe`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from leman._jit import thread_limit
from leman.cli.labels import CountNumbers, EdgeLabels, graph_ids, read_labelled
from leman.cli.options import DataOptions, JsonFlag, Threads, reads_data
from leman.cli.output import print_json, print_rows

if TYPE_CHECKING:
    import numpy as np


@reads_data
def dedupe(
    data: DataOptions,
    rounds: Annotated[
        int | None,
        Option(min=0, help="Of the hash that finds candidates. It changes the speed, never the answer."),
    ] = None,
    edge_labels: EdgeLabels = True,
    count_numbers: CountNumbers = False,
    output: Annotated[
        Path | None,
        Option(
            "--output",
            "-o",
            metavar="FILE",
            help="CSV, TSV or Parquet: each graph's class, or for molecules the rows of the first copies. "
            "Or the first copies as .g6, .s6 or .d6.",
        ),
    ] = None,
    threads: Threads = None,
    json: JsonFlag = False,
) -> None:
    """Find the graphs of DATA that are copies of one another, by an exact test of isomorphism."""
    import numpy as np

    from leman.io import check_table_path, write_table
    from leman.io.arrow import take
    from leman.io.graph6 import FORMAT_OF_SUFFIX, check_graph6_holds, write_graph6

    check_table_path(output, inputs=data.paths, also=list(FORMAT_OF_SUFFIX))
    [graphs] = read_labelled([data], edge_labels, count_numbers)
    table, rejected, kept = graphs.table, int(graphs.rejected.sum()), np.flatnonzero(~graphs.rejected)
    graphs = graphs[kept] if rejected else graphs
    graph_file = output if output and output.suffix.lower() in FORMAT_OF_SUFFIX else None
    if graph_file:
        check_graph6_holds(graphs, graph_file)

    from leman import wl

    with thread_limit(threads):
        classes = wl.isomorphism_classes(
            graphs, rounds=rounds, edge_labels=edge_labels, features=count_numbers
        )
    firsts = np.unique(classes, return_index=True)[1]
    if graph_file:
        write_graph6(graphs[firsts], graph_file)
    elif output and table is not None:
        survivors = take(table, kept[np.sort(firsts)])
        write_table(dict(zip(survivors.column_names, survivors.columns, strict=True)), output)
    elif output:
        ids, first = graph_ids(graphs), firsts[classes]
        keep = first == np.arange(len(graphs))
        write_table({"id": ids, "class": classes, "first": ids[first], "keep": keep}, output)

    conflicts = None if graphs.targets is None else _count_conflicts(classes, graphs.targets)
    if json:
        counts = {"graphs": len(graphs), "unique": len(firsts), "conflicts": conflicts}
        print_json(counts if graphs.smiles is None else counts | {"rejected": rejected})
        return
    rows = [("graphs", f"{len(graphs):,}"), ("unique", f"{len(firsts):,}")]
    if rejected:
        rows.insert(0, ("rejected", f"{rejected:,} (left out)"))
    if conflicts is not None:
        rows.append(("conflicts", f"{conflicts:,} (groups of copies whose targets disagree)"))
    print_rows(rows + ([("saved", str(output))] if output else []))


def _count_conflicts(classes: "np.ndarray", targets: "np.ndarray") -> int:
    """How many classes have two values of one target. A gap disagrees with nothing."""
    import numpy as np

    from leman.graph import Categories

    conflicting = np.zeros(classes.max() + 1, bool)
    for column in targets.reshape(len(classes), -1).T:
        codes = Categories.from_values(column).codes
        highest = np.full(len(conflicting), -1, codes.dtype)
        np.maximum.at(highest, classes, codes)
        conflicting[classes[(codes >= 0) & (codes != highest[classes])]] = True
    return int(conflicting.sum())
