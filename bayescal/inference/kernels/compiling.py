"""Compiling with Numba, under a cache that knows all of a kernel's source."""

import ast
import hashlib
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from numba import njit
from numba.core.caching import FunctionCache, IndexDataCacheFile

_ROOT = Path(__file__).parents[3]
# Sums may be reordered, but infinities keep their meaning.
_OPTIONS: dict[str, Any] = {"error_model": "numpy", "fastmath": {"arcp", "contract", "reassoc"}}

#: For a function that only kernels call. It is cached inside them, and quicker to compile.
helper = njit(no_cpython_wrapper=True, no_cfunc_wrapper=True, **_OPTIONS)
#: For a helper so short that calling it would cost more than running it.
inlined = njit(inline="always", **_OPTIONS)
#: For a helper of an inner loop that makes no array, and so need not count references to any.
lean = njit(
    no_cpython_wrapper=True, no_cfunc_wrapper=True, forceinline=True, _nrt=False, **_OPTIONS
)


def kernel(function: Callable[..., Any]) -> Any:
    """Compile a function that Python calls, and keep it on disk if there is somewhere to write."""
    compiled = njit(nogil=True, **_OPTIONS)(function)
    with suppress(RuntimeError):  # Numba found no writable folder
        compiled._cache = _Cache(function)
    return compiled


class _Cache(FunctionCache):
    """Numba watches only a kernel's own file, and so would keep running an outdated helper."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        stamp = _source_stamp(Path(function.__code__.co_filename))
        self._cache_file = IndexDataCacheFile(self._cache_path, self._impl.filename_base, stamp)

    def save_overload(self, *arguments: Any) -> None:
        with suppress(OSError):  # a full disk costs only the next run's time
            super().save_overload(*arguments)


@cache
def _source_stamp(file: Path) -> str:
    """Hash a file, with every file of this package that it imports, however indirectly."""
    found, waiting = {file}, [file]
    while waiting:
        new = _imported(waiting.pop()) - found
        found |= new
        waiting += new
    return hashlib.sha256(b"".join(path.read_bytes() for path in sorted(found))).hexdigest()


@cache
def _imported(file: Path) -> frozenset[Path]:
    modules = [
        name
        for node in ast.parse(file.read_bytes()).body
        if isinstance(node, ast.ImportFrom) and node.module and node.module.startswith("bayescal")
        for name in (node.module, *(f"{node.module}.{alias.name}" for alias in node.names))
    ]
    paths = (_ROOT.joinpath(*name.split(".")).with_suffix(".py") for name in modules)
    return frozenset(path for path in paths if path.is_file())
