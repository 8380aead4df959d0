"""A progress bar on standard error."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from leman.training.loop import Epoch


@contextmanager
def progress_bar(label: str, epochs: int, metric: str, shown: bool) -> Iterator[Callable[[Epoch], None]]:
    """Yield a function to call after each epoch. The bar vanishes at the end, and never goes to a file."""
    if not shown:
        yield lambda epoch: None
        return
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeElapsedColumn

    console = Console(stderr=True)
    columns = label, BarColumn(20), MofNCompleteColumn(), TimeElapsedColumn(), "{task.description}"
    hidden = not (console.is_terminal or console.is_jupyter)
    with Progress(*columns, console=console, transient=True, refresh_per_second=4, disable=hidden) as bar:
        task = bar.add_task("", total=epochs)

        def report(epoch: Epoch) -> None:
            score = (
                ""
                if math.isnan(epoch.validation_score)
                else f"  validation {metric} {epoch.validation_score:.4f}"
            )
            bar.update(task, completed=epoch.number, description=f"loss {epoch.loss:.4f}{score}")

        yield report
