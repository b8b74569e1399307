"""Give a trial the same surroundings in any thread or process."""

import threading
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from functools import partial
from typing import Any

from threadpoolctl import threadpool_limits

_caught: ContextVar[list[Warning] | None] = ContextVar("caught", default=None)


class _Isolation:
    """Holds linear algebra to one thread, and routes warnings to `catching`.

    The number of threads changes how sums are rounded, and a warning filter can turn a trial into
    a failure. Both belong to the whole process, so the first thread in sets them and the last one
    out restores them.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._inside = 0
        self._settings = ExitStack()

    def __enter__(self) -> None:
        with self._lock:
            if not self._inside:
                self._settings.enter_context(threadpool_limits(1))
                self._settings.enter_context(warnings.catch_warnings(action="always"))
                for category in DeprecationWarning, PendingDeprecationWarning, ResourceWarning:
                    warnings.simplefilter("ignore", category)
                warnings.showwarning = partial(_route, warnings.showwarning)
            self._inside += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._inside -= 1
            if not self._inside:
                self._settings.close()


isolation = _Isolation()


@contextmanager
def catching() -> Iterator[list[Warning]]:
    """Collect this thread's warnings, while in `isolation`."""
    caught: list[Warning] = []
    token = _caught.set(caught)
    try:
        yield caught
    finally:
        _caught.reset(token)


def _route(show: Any, message: Any, *details: Any, **more: Any) -> None:
    if (caught := _caught.get()) is None:
        show(message, *details, **more)
    else:
        caught.append(message)
