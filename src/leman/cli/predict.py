"""`leman predict`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from leman.cli.options import DataOptions, JsonFlag, Threads, reads_data
from leman.cli.output import print_json, print_rows
from leman.cli.trained import read_as_in_training
from leman.errors import LemanError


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
    threads: Threads = None,
    json: JsonFlag = False,
) -> None:
    """Predict for every node or graph of DATA, under its own id."""
    from leman.io import check_table_path, write_table

    if output:
        check_table_path(output, inputs=[model, *data.paths])
    elif json:
        raise LemanError("--json and the predictions cannot share standard output: give -o FILE")
    if attention:
        check_table_path(attention, inputs=[model, *data.paths])
        if output and attention.resolve() == output.resolve():
            raise LemanError(f"-o and --attention both name {output}: give each its own file")

    from leman.estimators import load
    from leman.graph import GraphSet

    estimator = load(model).set_params(threads=threads)
    read = read_as_in_training(data, estimator.learner_.needs, estimator.read_options_)
    if isinstance(read, GraphSet) != (estimator.task == "graph"):
        holds = "a set of graphs" if isinstance(read, GraphSet) else "one graph"
        raise LemanError(f"{model} predicts for {estimator.task}s, but {data.path} holds {holds}")
    with data.blamed(read):
        table = estimator.predict_table(read)
        weights = estimator.attention_table(read) if attention else None
    if weights:
        write_table(weights, attention)
    write_table(table, output)
    if json:
        print_json({"rows": len(table["id"])})
    elif output:
        print_rows(
            [
                ("rows", f"{len(table['id']):,}"),
                ("saved", f"{output}, {attention}" if attention else str(output)),
            ]
        )
