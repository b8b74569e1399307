"""The one progress bar, on standard error."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from time import monotonic


@contextmanager
def progress(
    description: str, *, shown: bool = True, delay: float = 0.0
) -> Iterator[Callable[[int, int], None]]:
    """Yield ``report(done, total)``. The bar appears at the first report after `delay` seconds."""
    if not shown:
        yield lambda done, total: None
        return
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    columns = *Progress.get_default_columns(), MofNCompleteColumn()
    bar = Progress(*columns, console=Console(stderr=True), redirect_stdout=False)
    task, due = bar.add_task(description), monotonic() + delay

    def report(done: int, total: int) -> None:
        bar.update(task, completed=done, total=total)
        if monotonic() >= due:
            bar.start()

    try:
        yield report
    finally:
        if bar.live.is_started:
            bar.stop()
