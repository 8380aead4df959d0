"""`leman embed`."""

import time
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from leman.cli.options import DataOptions, Device, JsonFlag, Threads, reads_data
from leman.cli.output import print_json, print_rows
from leman.cli.trained import Settings, check_device, parse_settings, read_as_in_training, remembered
from leman.errors import LemanError

_SCORES = {"micro_f1": "micro-F1", "macro_f1": "macro-F1", "r2": "R²"}


@reads_data
def embed(
    data: DataOptions,
    dimensions: Annotated[
        int | None, Option(min=1, help="By default 128, or 32 with --preset paper.")
    ] = None,
    preset: Annotated[
        str | None, Option(metavar="NAME", help="'paper' is the network of GraLSP's paper.")
    ] = None,
    settings: Settings = None,
    output: Annotated[
        Path | None,
        Option("--output", "-o", metavar="FILE", help="The vectors: CSV, TSV, Parquet or .npy."),
    ] = None,
    save: Annotated[
        Path | None, Option(metavar="MODEL", help="Save the model, to embed new nodes later.")
    ] = None,
    load: Annotated[Path | None, Option(metavar="MODEL", help="Use a saved model, and fit none.")] = None,
    seed: Annotated[int, Option(min=0, help="For the model, and the splits that score it.")] = 0,
    threads: Threads = None,
    device: Device = "cpu",
    json: JsonFlag = False,
) -> None:
    """Give each node of DATA a vector, without reading a target. With a target, score the vectors too.

    Without -o, the vectors are printed as CSV, unless there are scores or --json or --save is given.
    """
    import numpy as np

    from leman import estimators
    from leman.evaluation.probe import scorable_rows, score_vectors
    from leman.graph import GraphSet
    from leman.io import check_writable
    from leman.io.matrix_writer import check_matrix_path, write_matrix

    if load and (dimensions or preset or settings or save):
        raise LemanError(
            "--load takes a model as it is, so --dimensions, --preset, --set and --save do not apply"
        )
    check_device(device)
    check_matrix_path(output, [*data.paths, *filter(None, [load])])
    if save:
        check_writable(save, inputs=data.paths)
        if output and save.resolve() == output.resolve():
            raise LemanError(f"-o and --save both name {output}: give each its own file")
    if load:
        model = estimators.load(load)
        if not isinstance(model, estimators.GraLSP):
            raise LemanError(
                f"{load} holds a {type(model).__name__}, which gives no vectors: see leman predict"
            )
        read = read_as_in_training(
            data, model.set_params(threads=threads, device=device).embedder_.needs, model.read_options_
        )
    else:
        chosen = parse_settings(settings, "embed", estimators.GraLSP.__init__)
        model = estimators.GraLSP(
            dimensions,
            preset=preset or "default",
            seed=seed,
            threads=threads,
            device=device,
            verbose=True,
            **chosen,
        )
        read = data.read()
    if read.targets is not None:
        scorable_rows(read.targets)
    start = time.perf_counter()
    with data.blamed(read):
        vectors = model.transform(read) if load else model.fit_transform(read)
    result: dict[str, Any] = {"nodes": len(vectors), "dimensions": vectors.shape[1]}
    result["seconds"] = time.perf_counter() - start
    if isinstance(read, GraphSet):
        result |= {"graphs": len(read), "nodes": read.graph.num_nodes}
    prints_vectors = not (output or json or save) and read.targets is None
    if output or prints_vectors:
        ids = read.names if isinstance(read, GraphSet) else read.id_columns()
        write_matrix(
            vectors, np.arange(len(vectors)) if ids is None else ids, model.get_feature_names_out(), output
        )
    if save:
        model.read_options_ = remembered(data)
        model.save(save)
    if read.targets is not None:
        result |= score_vectors(vectors, read.targets, seed=seed)
    if json:
        print_json(result | {"settings": model.settings_, "notes": model.notes_})
    elif not prints_vectors:
        print_rows(_rows(result, [path for path in (output, save) if path], output is not None))


def _rows(result: dict[str, Any], saved: list[Path], has_vectors: bool) -> list[tuple[str, str]]:
    rows: list[tuple[str, str]] = [
        (name, f"{result[name]:,}") for name in ("graphs", "nodes", "dimensions") if name in result
    ]
    rows.append(("time", f"{result['seconds']:.1f} s"))
    rows += [
        (label, f"{result[name]:#.4g} ± {result[f'{name}_std']:#.2g}")
        for name, label in _SCORES.items()
        if name in result
    ]
    files = ", ".join(map(str, saved))
    return [*rows, ("saved", files if has_vectors else f"{files or 'nothing'} (-o FILE writes the vectors)")]
