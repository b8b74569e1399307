"""Talking to a terminal: progress, warnings, errors and tables, with users' text kept as text."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import typer
from rich import box
from rich.console import Console
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from bayescal.core.errors import BayescalWarning, DataError

if TYPE_CHECKING:
    import pandas as pd

_BAD_INPUT = 2
_COMPILING = "Compiling the sampler. This is done once, and later runs start at once."


def _text(value: Any, style: str = "") -> Text:
    """Show a value literally: no markup is read, and control characters are spelled out."""
    shown = (c if c.isprintable() or c == "\n" else repr(c)[1:-1] for c in str(value))
    return Text("".join(shown), style)


class Terminal:
    """Summaries go to standard output unless a table does; the rest goes to standard error."""

    def __init__(self, *, table_on_stdout: bool = False) -> None:
        self._summary = Console(stderr=table_on_stdout)
        self._notices = Console(stderr=True)
        self._told: set[str] = set()

    def heading(self, title: str) -> None:
        """Start a section of the summary."""
        self._summary.print()
        self._summary.print(_text(title, "bold"))

    def say(self, *sentences: str) -> None:
        """Print each sentence of the summary on a line of its own."""
        for sentence in filter(None, sentences):
            self._summary.print(_text(sentence), soft_wrap=not self._summary.is_terminal)

    def table(self, frame: "pd.DataFrame", *, digits: int = 2) -> None:
        """Print a small table."""
        table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
        for name in frame.index.names:
            table.add_column(_text(name or ""), overflow="fold")
        for name, cells in frame.items():
            side: Any = "right" if cells.dtype.kind in "iuf" else "left"
            table.add_column(_text(name), justify=side, overflow="fold")
        for index, *row in frame.itertuples():
            keys = index if frame.index.nlevels > 1 else [index]
            table.add_row(*(_text(_cell(value, digits)) for value in (*keys, *row)))
        self._summary.print(Padding(table, (0, 0, 0, 2), expand=False))

    def notice(self, message: str, style: str = "dim") -> None:
        """Print a line beside the summary, once however often it arises."""
        if message not in self._told:
            self._told.add(message)
            self._notices.print(_text(message, style), soft_wrap=True)

    def warn(self, message: str) -> None:
        """Print a warning."""
        self.notice(f"Warning: {message}", "yellow")

    @contextmanager
    def working(self, task: str) -> Iterator[None]:
        """Show that a task is under way, and say so if it has to compile a kernel first."""
        from numba.core import event

        terminal = self

        class SayCompiling(event.Listener):
            def on_start(self, started: Any) -> None:
                terminal.notice(_COMPILING)

            def on_end(self, ended: Any) -> None:
                pass

        with event.install_listener("numba:compile", SayCompiling()):
            if self._notices.is_terminal:
                with self._notices.status(_text(task)):
                    yield
            else:
                self.notice(f"{task} ...")
                yield

    @contextmanager
    def reporting(self) -> Iterator[None]:
        """Show warnings as plain lines, and end on bad input with one message and status 2."""

        def show(message: Warning | str, *_: Any, **__: Any) -> None:
            self.warn(str(message))

        with warnings.catch_warnings():
            warnings.simplefilter("always", BayescalWarning)
            warnings.showwarning = show
            try:
                yield
            except BrokenPipeError:
                raise  # the reader of our output has left; Typer ends quietly
            except (DataError, OSError) as error:
                self.notice(f"Error: {error}", "red")
                raise typer.Exit(_BAD_INPUT) from None


def _cell(value: Any, digits: int) -> Any:
    if isinstance(value, bool):
        return "yes" if value else "no"
    return f"{value:.{digits}f}" if isinstance(value, float) else value
