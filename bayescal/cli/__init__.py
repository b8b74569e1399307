"""The ``bayescal`` command. Each subcommand imports the library only once it runs."""

import sys
from typing import Annotated

import typer

import bayescal
from bayescal.cli.aggregate import aggregate
from bayescal.cli.agreement import agreement
from bayescal.cli.assign import assign
from bayescal.cli.calibrate import calibrate
from bayescal.cli.demo import demo
from bayescal.cli.rank import rank
from bayescal.cli.risk import risk

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)


def _show_version(asked: bool) -> None:
    if asked:
        typer.echo(f"bayescal {bayescal.__version__}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """Turn uneven raters' labels, scores and comparisons into decisions with honest uncertainty."""


for command in (demo, aggregate, calibrate, rank, assign, agreement, risk):
    app.command()(command)


def main() -> None:
    """Run the command line."""
    # A pipe on Windows, or an ASCII locale, could not otherwise carry every id.
    sys.stdout.reconfigure(encoding="utf-8")  # type: ignore[union-attr]
    app(prog_name="bayescal")
