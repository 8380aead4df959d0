"""The `leman` command. Commands import the library inside their function, so that `--help` is instant."""

import atexit
import gc
from collections.abc import Sequence
from typing import Annotated

import typer

import leman
from leman.cli.audit import audit
from leman.cli.convert import convert
from leman.cli.dedupe import dedupe
from leman.cli.distinguish import distinguish
from leman.cli.embed import embed
from leman.cli.fit import fit
from leman.cli.hash import hash_graphs
from leman.cli.info import info
from leman.cli.kernel import kernel
from leman.cli.output import notes_on_stderr
from leman.cli.predict import predict
from leman.errors import LemanError

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
app.command()(info)
app.command()(fit)
app.command()(predict)
app.command()(embed)
app.command()(audit)
app.command("hash")(hash_graphs)
app.command()(kernel)
app.command()(dedupe)
app.command()(distinguish)
app.command()(convert)


def _print_version(asked: bool) -> None:
    if asked:
        print(f"leman {leman.__version__}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """Learning on graphs."""


def main(arguments: Sequence[str] | None = None) -> None:
    """Run a command and exit: with 0, or with 2 after a user's mistake.

    Typer itself ends quietly on Ctrl-C (130) and on a closed pipe (1).
    """
    if arguments is None:  # the process is ours
        # Imports make a million lasting objects, which the collector would visit many times, and at the end.
        gc.set_threshold(100_000)
        atexit.register(gc.freeze)
    with notes_on_stderr():
        try:
            app(arguments, prog_name="leman")
        except LemanError as error:
            typer.echo(f"error: {error}", err=True)
            raise SystemExit(2) from None
