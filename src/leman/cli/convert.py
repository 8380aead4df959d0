"""`leman convert`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from leman.cli.info import read_and_describe
from leman.cli.options import DataOptions, JsonFlag, reads_data
from leman.cli.output import print_json, print_rows

_FORMATS = "By its suffix: csv, tsv, parquet, graphml, gml, gexf, net, mtx, mat, npz, g6, s6 or d6."


@reads_data
def convert(
    data: DataOptions,
    output: Annotated[Path, Argument(metavar="OUT", help=_FORMATS)],
    nodes_output: Annotated[
        Path | None, Option(metavar="TABLE", help="Also write a table with one row per node.")
    ] = None,
    graphs_output: Annotated[
        Path | None, Option(metavar="TABLE", help="Also write a table with one row per graph.")
    ] = None,
    json: JsonFlag = False,
) -> None:
    """Write DATA in another format, and say what that format cannot hold."""
    from leman.graph import GraphSet
    from leman.io import check_graph_paths, write

    check_graph_paths(output, nodes_output, graphs_output, inputs=data.paths)
    read, facts = read_and_describe(data) if json else (data.read(), {})
    write(read, output, nodes=nodes_output, graphs=graphs_output)
    if json:
        print_json(facts)
        return
    graph = read.graph if isinstance(read, GraphSet) else read
    rows = [("graphs", f"{len(read):,}")] if isinstance(read, GraphSet) else []
    saved = ", ".join(str(path) for path in (output, nodes_output, graphs_output) if path)
    print_rows(
        [*rows, ("nodes", f"{graph.num_nodes:,}"), ("edges", f"{graph.num_edges:,}"), ("saved", saved)]
    )
