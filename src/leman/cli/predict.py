"""`leman predict`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from leman.cli.options import DataOptions, Device, JsonFlag, Threads, reads_data
from leman.cli.output import print_json, print_rows
from leman.cli.trained import check_device, read_as_in_training
from leman.errors import LemanError

if TYPE_CHECKING:
    import numpy as np

    from leman.estimators import LinkPredictor
    from leman.graph import Graph


@reads_data
def predict(
    model: Annotated[Path, Argument(metavar="MODEL", help="A file that `leman fit -o` wrote.")],
    data: DataOptions,
    output: Annotated[
        Path | None,
        Option("--output", "-o", metavar="FILE", help="CSV, TSV or Parquet. By default, print CSV."),
    ] = None,
    attention: Annotated[
        Path | None, Option(metavar="FILE", help="Also write each edge's attention, for gat, gatv2 or agnn.")
    ] = None,
    pairs: Annotated[
        Path | None, Option(metavar="FILE", help="For a model of links: score these pairs of nodes.")
    ] = None,
    top: Annotated[
        int | None, Option(min=1, metavar="K", help="For a model of links: each node's K likeliest new ones.")
    ] = None,
    threads: Threads = None,
    device: Device = "cpu",
    json: JsonFlag = False,
) -> None:
    """Predict for every node or graph of DATA, or for pairs of its nodes, under their own ids."""
    from leman.io import check_table_path, write_table

    if pairs and top:
        raise LemanError("give only one of --pairs and --top")
    check_device(device)
    if output:
        check_table_path(output, inputs=[model, *data.paths, *filter(None, [pairs])])
    elif json:
        raise LemanError("--json and the predictions cannot share standard output: give -o FILE")
    if attention:
        check_table_path(attention, inputs=[model, *data.paths])
        if output and attention.resolve() == output.resolve():
            raise LemanError(f"-o and --attention both name {output}: give each its own file")

    from leman.estimators import Estimator, LinkPredictor, load
    from leman.graph import GraphSet

    estimator = load(model).set_params(threads=threads, device=device)
    if not isinstance(estimator, Estimator | LinkPredictor):
        raise LemanError(f"{model} gives vectors, not predictions: use leman embed DATA --load {model}")
    _check_question(model, estimator.task, bool(pairs or top), bool(attention))
    read = read_as_in_training(data, estimator.learner_.needs, estimator.read_options_)
    if isinstance(read, GraphSet) != (estimator.task == "graph"):
        holds = "a set of graphs" if isinstance(read, GraphSet) else "one graph"
        raise LemanError(f"{model} predicts for {estimator.task}s, but {data.path} holds {holds}")
    with data.blamed(read):
        if isinstance(estimator, LinkPredictor):
            assert not isinstance(read, GraphSet)
            table = _of_pairs(estimator, read, pairs, data) if pairs else estimator.top_links(read, top or 0)
            weights = None
        else:
            table = estimator.predict_table(read)
            weights = estimator.attention_table(read) if attention else None
    if weights:
        write_table(weights, attention)
    write_table(table, output)
    rows = len(next(iter(table.values())))
    if json:
        print_json({"rows": rows})
    elif output:
        print_rows([("rows", f"{rows:,}"), ("saved", f"{output}, {attention}" if attention else str(output))])


def _check_question(model: Path, task: str, about_links: bool, about_attention: bool) -> None:
    if task != "link" and about_links:
        raise LemanError(
            f"{model} predicts for {task}s, but --pairs and --top need a model from leman fit --task link"
        )
    if task == "link" and about_attention:
        raise LemanError(f"{model} predicts links, but --attention needs a model for nodes or graphs")
    if task == "link" and not about_links:
        raise LemanError(
            f"{model} predicts links: give --pairs FILE to score some pairs of nodes, "
            "or --top K for each node's K likeliest new links"
        )


def _of_pairs(
    estimator: "LinkPredictor", graph: "Graph", path: Path, data: DataOptions
) -> dict[str, "np.ndarray"]:
    from leman.io import read_pairs

    ends = {
        name: getattr(data, name) or estimator.read_options_.get(name)
        for name in ("source_column", "destination_column")
    }
    positions = read_pairs(
        path, graph, data.path, sep=data.sep, header=data.header, encoding=data.encoding, **ends
    )
    pairs = graph.node_ids[positions]
    probabilities = estimator.predict_proba(graph, pairs)
    return {"source": pairs[:, 0], "destination": pairs[:, 1], "probability": probabilities}
