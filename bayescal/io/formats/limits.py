"""Limits on input, set well above real use so that a wrong file is refused quickly."""

from collections.abc import Iterator
from io import BufferedIOBase
from typing import IO

from bayescal.core.errors import DataError

FILE_BYTES = 2**30
UNPACKED_BYTES = 2**31
CELLS = 200_000_000
SHEET_CELLS = 30_000_000
#: A sheet may reach further only if at least one cell in a hundred is filled.
SPARSE_CELLS = 2_000_000
NESTING = 100

type Stream = IO[bytes] | BufferedIOBase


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
