"""`leman hash`."""

from pathlib import Path
from typing import Annotated, Any

from typer import Option

from leman._jit import thread_limit
from leman.cli.labels import CountNumbers, EdgeLabels, graph_ids, read_labelled
from leman.cli.options import DataOptions, JsonFlag, Threads, reads_data
from leman.cli.output import print_json, print_rows


@reads_data
def hash_graphs(
    data: DataOptions,
    rounds: Annotated[int | None, Option(min=0, help="By default, until the colours are stable.")] = None,
    edge_labels: EdgeLabels = True,
    count_numbers: CountNumbers = False,
    output: Annotated[
        Path | None,
        Option("--output", "-o", metavar="FILE", help="CSV, TSV or Parquet. By default, print CSV."),
    ] = None,
    threads: Threads = None,
    json: JsonFlag = False,
) -> None:
    """Give each graph of DATA its Weisfeiler-Leman hash.

    Graphs with different hashes are different. Equal hashes prove nothing: `leman dedupe` is exact.
    """
    from leman.io import check_table_path, write_table

    check_table_path(output, inputs=data.paths)
    [graphs] = read_labelled([data], edge_labels, count_numbers)

    from leman import wl

    with thread_limit(threads):
        found = wl.hashes(graphs, rounds=rounds, edge_labels=edge_labels, features=count_numbers)
    hashes: Any = [None if rejected else text for text, rejected in zip(found, graphs.rejected, strict=True)]
    if output or not json:
        write_table({"id": graph_ids(graphs), "hash": hashes}, output)
    if json:
        print_json({"graphs": len(graphs)} | ({} if output else {"ids": graph_ids(graphs), "hashes": hashes}))
    elif output:
        print_rows([("graphs", f"{len(graphs):,}"), ("saved", str(output))])
