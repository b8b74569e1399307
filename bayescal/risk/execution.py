"""Run numbered trials here, on all cores or on a user's executor, in the same surroundings."""

import pickle
import threading
import warnings
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import FIRST_COMPLETED, Executor, wait
from contextlib import ExitStack, closing, contextmanager
from contextvars import ContextVar
from functools import partial
from multiprocessing import parent_process
from time import monotonic
from typing import Any

import cloudpickle
import loky
from threadpoolctl import threadpool_limits

from bayescal.core.errors import DataError
from bayescal.core.progress import progress

#: Starting workers, which import the package and load its kernels, takes a few seconds.
SECONDS_WORTH_WORKERS = 8.0
SECONDS_BEFORE_PROGRESS = 2.0
_SECONDS_PER_BATCH = 0.5
_BATCHES_FOR_AN_EXECUTOR = 256
_ONE_THREAD = {f"{name}_NUM_THREADS": "1" for name in ("OMP", "OPENBLAS", "MKL")}

type Batches[T] = Generator[tuple[range, list[T]], None, None]


def run[T](
    trial: Callable[[int], T], count: int, executor: Executor | None, progressbar: bool | None
) -> list[T]:
    """Return ``[trial(0), trial(1), ...]``, wherever and in whatever order they are computed."""
    if executor is None:
        batches = _here_then_on_all_cores(trial, count)
    elif isinstance(executor, Executor):
        size = -(-count // _BATCHES_FOR_AN_EXECUTOR)
        batches = _submitted(executor, _pickled(trial), range(count), size)
    else:
        raise DataError(
            f"executor must be a concurrent.futures.Executor, not {type(executor).__name__}. "
            "For Dask, pass client.get_executor()."
        )
    results: list[Any] = [None] * count
    delay = SECONDS_BEFORE_PROGRESS if progressbar is None else 0
    shown, done = progressbar is None or bool(progressbar), 0
    with progress("Trials", shown=shown, delay=delay) as report, closing(batches):
        for numbers, values in batches:
            results[numbers.start : numbers.stop] = values
            done += len(numbers)
            report(done, count)
    return results


def _here_then_on_all_cores[T](trial: Callable[[int], T], count: int) -> Batches[T]:
    """Work in this process, and hand over to workers as soon as they would repay their start."""
    cores = loky.cpu_count()
    may_hand_over = cores > 1 and parent_process() is None
    durations: list[float] = []
    with isolation:
        for number in range(count):
            # The first trial pays for imports and compilation, and so says nothing of the rest.
            pace = min(durations[1:][-5:], default=0.0)
            left = count - number
            if may_hand_over and left > 1 and pace * left > SECONDS_WORTH_WORKERS:
                try:
                    job = _pickled(trial)
                    break
                except DataError:
                    may_hand_over = False
            started = monotonic()
            result = trial(number)
            durations.append(monotonic() - started)
            yield range(number, number + 1), [result]
        else:
            return
    # Unlike the standard library's, loky's workers do not run the user's script again.
    pool = loky.ProcessPoolExecutor(min(cores, left), env=_ONE_THREAD)
    size = max(1, min(int(_SECONDS_PER_BATCH / pace), left // (4 * cores)))
    try:
        yield from _submitted(pool, job, range(number, count), size)
    except BaseException:
        pool.shutdown(kill_workers=True)
        raise
    pool.shutdown()


def _submitted(executor: Executor, job: bytes, numbers: range, size: int) -> Batches[Any]:
    batches = (numbers[start : start + size] for start in range(0, len(numbers), size))
    pending = {executor.submit(_run_batch, job, batch): batch for batch in batches}
    try:
        while pending:
            for future in wait(pending, return_when=FIRST_COMPLETED).done:
                yield pending.pop(future), future.result()
    finally:
        for future in pending:
            future.cancel()


def _pickled(trial: Callable[[int], Any]) -> bytes:
    """Pickle by value what a worker could not import, such as a class from a notebook."""
    try:
        return cloudpickle.dumps(trial)
    except Exception as error:
        raise DataError(
            f"The rules, scenario or loss cannot be sent to workers: {error}"
        ) from error


def _run_batch(job: bytes, numbers: range) -> list[Any]:
    trial = pickle.loads(job)
    with isolation:
        return [trial(number) for number in numbers]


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
