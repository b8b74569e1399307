"""Compiling with Numba, under a cache that knows all of a kernel's source."""

import ast
import gc
import hashlib
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from numba import njit, version_info
from numba.core.caching import FunctionCache, IndexDataCacheFile
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler

_ROOT = Path(__file__).parents[2]
# Sums may be reordered, but infinities keep their meaning.
_OPTIONS: dict[str, Any] = {"error_model": "numpy", "fastmath": {"arcp", "contract", "reassoc"}}
# `_Linker` reaches into Numba, so other versions than this take the ordinary, slower way.
_KNOWN_NUMBA = (0, 68)


class _Unoptimized(JITCodeLibrary):
    """LLVM code that is only ever linked into a kernel, which optimises it and makes it run."""

    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


class _Linker(Compiler):
    """Compiles a helper for linking. Numba would make machine code of it anew for each caller."""

    def compile_extra(self, function: Callable[..., Any]) -> Any:
        state, collecting = self.state, gc.isenabled()
        state.flags.no_compile = True
        state.library = _Unoptimized(state.targetctx.codegen(), function.__qualname__)
        gc.disable()  # compiling makes millions of objects and frees few
        try:
            result = super().compile_extra(function)
        finally:
            if collecting:
                gc.enable()
        # Numba knows a function by its entry point, which must be built in. This one raises.
        entry = f"{{only a kernel can call {function.__name__}}}".format
        state.targetctx.insert_user_function(entry, result.fndesc, [result.library])
        return result._replace(entry_point=entry)


_LINKED: dict[str, Any] = {
    "no_cpython_wrapper": True,
    "no_cfunc_wrapper": True,
    "pipeline_class": _Linker if version_info.short == _KNOWN_NUMBA else Compiler,
}

#: For a function that only kernels call. It is cached inside them, and quicker to compile.
helper = njit(**_LINKED, **_OPTIONS)
#: For a helper so short that calling it would cost more than running it.
inlined = njit(inline="always", **_OPTIONS)
#: For a helper of an inner loop that makes no array, and so need not count references to any.
lean = njit(forceinline=True, _nrt=False, **_LINKED, **_OPTIONS)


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
    """Hash a file of compiled code with the files that it imports, and so on through such files."""
    found, waiting = {file}, [file]
    while waiting:
        new = _imported(waiting.pop()) - found
        found |= new
        waiting += [path for path in new if Path(__file__) in _imported(path)]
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
