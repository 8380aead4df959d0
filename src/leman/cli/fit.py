"""`leman fit`."""

import math
from collections import Counter, defaultdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Option

from leman import registry
from leman.cli.options import DataOptions, Device, JsonFlag, Threads, reads_data
from leman.cli.output import print_json, print_rows
from leman.cli.trained import Settings, check_device, parse_settings, remembered
from leman.errors import LemanError

if TYPE_CHECKING:
    from leman.evaluation import Evaluation, Run

_MODELS = ", ".join(registry.MODELS) + ". By default {node}, or {graph} for graphs.".format(
    **registry.DEFAULTS
)


@reads_data
def fit(
    data: DataOptions,
    model: Annotated[str | None, Option(metavar="NAME", help=_MODELS)] = None,
    preset: Annotated[
        str, Option(metavar="NAME", help="'paper' is the set-up of the model's paper.")
    ] = "default",
    task: Annotated[
        Literal["node", "graph", "link"] | None, Option(help="By default node or graph, as DATA suggests.")
    ] = None,
    objective: Annotated[
        Literal["classification", "regression"] | None, Option(help="By default, what the targets suggest.")
    ] = None,
    split: Annotated[
        Literal["random", "scaffold"] | None,
        Option(help="80/10/10, or 85/5/10 for links: at random, the default, or by molecules' scaffolds."),
    ] = None,
    splits: Annotated[
        Path | None, Option(metavar="FILE", help="Folds in JSON. Each is trained and scored.")
    ] = None,
    runs: Annotated[int, Option(min=1, help="Repeat with this many seeds.")] = 1,
    ensemble: Annotated[
        int, Option(min=1, metavar="N", help="Average N networks, and predict with their spread.")
    ] = 1,
    epochs: Annotated[int | None, Option(min=1, help="Train a network for at most this many.")] = None,
    settings: Settings = None,
    metric: Annotated[
        str | None, Option(metavar="NAME", help="accuracy, roc_auc, f1, rmse, mae or r2.")
    ] = None,
    output: Annotated[Path | None, Option("--output", "-o", metavar="FILE", help="Save the model.")] = None,
    seed: Annotated[int, Option(min=0, help="For the split and the training.")] = 0,
    threads: Threads = None,
    device: Device = "cpu",
    json: JsonFlag = False,
) -> None:
    """Train a model on DATA, and score it on rows or links that it has not seen."""
    from leman import metrics
    from leman.encoding import looks_continuous
    from leman.io import check_writable

    if sum(given is not None for given in (split, splits, data.split_column)) > 1:
        raise LemanError("give only one of --split, --splits and --split-column")
    chosen = _chosen_settings(settings, epochs)
    chosen |= {"ensemble": ensemble} if ensemble > 1 else {}
    check_device(device)
    if output:
        check_writable(output, inputs=data.paths + ([splits] if splits else []))
    read = data.read()
    wants_classes = objective == "classification" or (metric is not None and metrics.get(metric).for_classes)
    if wants_classes and data.target and looks_continuous(read.targets):
        # Classes such as 2.50 come back as typed only if they are read as text.
        read = data.read(categorical=[*(data.categorical or []), *data.target])
    read = read.replace(split=None) if split else read  # some formats bring a split of their own

    from leman.evaluation.runs import check_task, evaluate

    check_task(task, read, str(data.path))
    if split == "scaffold" and getattr(read, "smiles", None) is None:
        raise LemanError(f"--split scaffold needs molecules, and {data.path} holds none")
    folds = split if split == "scaffold" else splits
    with data.blamed(read):
        result = evaluate(
            read, model, task=task, splits=folds, runs=runs, objective=objective, metric=metric, seed=seed,
            preset=preset, threads=threads, device=device, verbose=True, **chosen,
        )  # fmt: skip
    if output:
        result.estimator.read_options_ = remembered(data)
        result.estimator.save(output)
    if json:
        print_json(result.summary())
    else:
        print_rows(_rows(result, read, output))


def _chosen_settings(texts: list[str] | None, epochs: int | None) -> dict[str, Any]:
    if not texts:  # the estimators take a second to import, and a mistake in DATA should not wait for that
        return parse_settings(None, "fit", epochs=epochs)
    from leman import estimators, evaluation

    return parse_settings(texts, "fit", estimators.Estimator.__init__, evaluation.evaluate, epochs=epochs)


def _rows(result: "Evaluation", data: Any, output: Path | None) -> list[tuple[str, str]]:
    from leman.splits import LinkSplit

    summary, runs, estimator = result.summary(), result.runs, result.estimator
    for_links, split = summary["task"] == "link", estimator.split_
    sizes = split.sizes(data) if isinstance(split, LinkSplit) else map(len, split)
    train, validation, test = (f"{size:,}" for size in sizes)
    several = len(runs) > 1
    effort = [f"{summary['seconds']:.1f} s"]
    if several:
        effort.insert(0, f"{len(runs)} runs")
    elif runs[0].epochs:
        effort.insert(0, f"best epoch {runs[0].best_epoch} of {runs[0].epochs}")

    def score(name: str, remark: str = "") -> str:
        return "not defined on these rows" if math.isnan(summary[name]) else f"{summary[name]:#.4g}{remark}"

    rows = [
        (
            "model",
            f"{summary['model']}, {summary['task']} {'prediction' if for_links else summary['objective']}",
        ),
        ("split", f"{train} training, {validation} validation and {test} test {summary['task']}s"),
        ("training", ", ".join(effort)),
        *([("ensemble", f"the mean of {summary['ensemble']} members")] if runs[0].members else []),
        *([("chosen", _chosen(runs))] if runs[0].chosen else []),
        ("metric", summary["metric"]),
        ("validation", score("validation")),
        ("test", score("test", f" ± {summary['test_std']:#.2g}" if several else "")),
        ("baseline", score("adamic_adar", " (Adamic-Adar)"))
        if for_links
        else ("baseline", score("baseline", " (majority class)" if estimator.classifies else " (mean)")),
    ]
    if estimator.ignored_:
        rows.append(("ignored", ", ".join(estimator.ignored_)))
    if output:
        rows.append(
            ("saved", f"{output}, the run with the best validation score" if several else str(output))
        )
    return rows


def _chosen(runs: list["Run"]) -> str:
    """The settings that validation picked, as --set takes them. Where runs differ, the commonest."""
    counters: dict[str, Counter[str]] = defaultdict(Counter)
    for run in runs:
        for name, value in (run.chosen or {}).items():
            counters[name][f"{value:g}" if isinstance(value, float) else str(value).lower()] += 1
    commonest = {name: counter.most_common(1)[0] for name, counter in counters.items()}
    return ", ".join(
        f"{name}={value}" + ("" if count == len(runs) else f" ({count} of {len(runs)})")
        for name, (value, count) in commonest.items()
    )
