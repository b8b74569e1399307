"""Finding the files to read, and getting their bytes within limits well above real use."""

import os
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache
from io import BufferedIOBase
from pathlib import Path, PurePath
from typing import IO

from bayescal.core.errors import DataError
from bayescal.core.wording import listed
from bayescal.data.coding.log import Log

_ENDINGS = {
    *(".csv", ".tsv", ".tab", ".txt", ".json", ".jsonl", ".ndjson", ".parquet", ".gz"),
    *(".xlsx", ".xlsm", ".eval", ".xls", ".ods"),
}
_STANDARD_INPUT = Path("-")
_CAUSES = {
    FileNotFoundError: "the file does not exist",
    PermissionError: "permission is denied, or another program has it locked",
    MemoryError: "there is not enough memory for it",
}
FILE_BYTES = 2**30
UNPACKED_BYTES = 2**31
CELLS = 200_000_000
SHEET_CELLS = 30_000_000
#: A sheet may reach further only if at least one cell in a hundred is filled.
SPARSE_CELLS = 2_000_000
NESTING = 100

type Stream = IO[bytes] | BufferedIOBase


@contextmanager
def blaming(path: PurePath) -> Iterator[None]:
    """Turn any failure into an error that names the file and the cause."""
    name = "standard input" if path == _STANDARD_INPUT else path
    try:
        yield
    except DataError as error:
        raise DataError(f"Cannot read {name}: {str(error).rstrip('.')}.") from error.__cause__
    except Exception as error:  # each parser fails on a damaged file in many ways of its own
        causes = (cause for kind, cause in _CAUSES.items() if isinstance(error, kind))
        cause = next(causes, f"it seems damaged or cut short ({error})")
        raise DataError(f"Cannot read {name}: {cause}.") from error


def read_bytes(path: Path) -> bytes:
    """Read a file, or standard input for ``-``."""
    if path == _STANDARD_INPUT:
        return _piped(sys.stdin.buffer)
    check_file(path.stat().st_size)
    with path.open("rb") as file:
        return file.read() if path.is_file() else _to_the_end(file)


def _to_the_end(stream: Stream) -> bytes:
    raw = bytearray()
    for block in blocks(stream):
        raw += block
        check_file(len(raw))  # a pipe states no size
    return bytes(raw)


_piped = lru_cache(maxsize=1)(_to_the_end)  # a pipe gives its bytes only once


def at_or_in(path: Path, log: Log) -> list[Path]:
    """Return the file at `path`, or the files of ratings in that folder and those below it."""
    with blaming(path):
        path = path.expanduser()
        if path == _STANDARD_INPUT or not path.is_dir():
            return [path]
        inside = (file.relative_to(path) for file in path.rglob("*") if file.is_file())
        return [path / file for file in tables_among(inside, log)]


def tables_among(paths: Iterable[PurePath], log: Log) -> list[PurePath]:
    """Pick the files of a folder or zip that may hold ratings, and mention the others."""
    hidden = (".", "~$", "__MACOSX")
    shown = sorted(p for p in paths if not any(part.startswith(hidden) for part in p.parts))
    others = [
        path
        for path in shown
        if path.suffix.lower() not in {*_ENDINGS, ""} or path.stem.lower() in ("readme", "license")
    ]
    if len(others) == len(shown):
        raise DataError("the folder or zip has no CSV, workbook, Parquet or JSON file in it")
    if others:
        log.notes.append(f"Left out the files {listed(map(str, others))}.")
    return [path for path in shown if path not in others]


def short_names(paths: Sequence[PurePath]) -> list[str]:
    """Name each file by what tells it from the rest: its stem, its folder, or its path."""
    whole = [PurePath(os.path.abspath(path)) for path in paths]  # noqa: PTH100
    bare = [PurePath(str(path).removesuffix(".gz")).with_suffix("") for path in whole]
    shared = os.path.commonpath([path.parent for path in whole])
    for names in (
        [path.name for path in bare],
        [path.parent.name for path in bare],
        [path.relative_to(shared).as_posix() for path in bare],
        [path.relative_to(shared).as_posix() for path in whole],
    ):
        if len(set(names)) == len(names):
            return names
    raise DataError(f"A file is given twice among {listed(map(str, paths))}.")


def check_file(size: int) -> None:
    """Refuse a file of `size` bytes, if that is too many."""
    if size > FILE_BYTES:
        raise DataError(f"it is larger than the limit of {FILE_BYTES / 2**30:g} GiB")


def check_unpacked(size: int) -> None:
    """Refuse a compressed file that would unpack to `size` bytes, if that is too many."""
    if size > UNPACKED_BYTES:
        raise DataError(f"it unpacks to more than the limit of {UNPACKED_BYTES / 2**30:g} GiB")


def check_cells(count: int) -> None:
    """Refuse a table of `count` cells, if that is too many."""
    if count > CELLS:
        raise DataError(f"it has more than the limit of {CELLS:,} cells")


def check_stream(stream: Stream) -> None:
    """Refuse too many bytes or cells as they go by, without holding them in memory."""
    size = cells = 0
    for block in blocks(stream):
        size += len(block)
        separators = len(block) - len(block.translate(None, b",;\t|"))
        cells += (separators or block.count(b" ")) + block.count(b"\n")
        check_unpacked(size)
        check_cells(cells)


def blocks(stream: Stream) -> Iterator[bytes]:
    """Yield a stream's bytes a little at a time."""
    return iter(lambda: stream.read(2**20), b"")
