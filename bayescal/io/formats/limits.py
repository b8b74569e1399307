"""Limits on input, set well above real use so that a wrong file is refused quickly."""

from bayescal.core.errors import DataError

FILE_BYTES = 2**30
UNPACKED_BYTES = 2**31
CELLS = 200_000_000
NESTING = 100


def check_unpacked(size: int) -> None:
    """Refuse a compressed file that would unpack to `size` bytes, if that is too many."""
    if size > UNPACKED_BYTES:
        raise DataError(f"it unpacks to more than the limit of {UNPACKED_BYTES / 2**30:g} GiB")


def check_cells(count: int) -> None:
    """Refuse a table of `count` cells, if that is too many."""
    if count > CELLS:
        raise DataError(f"it has more than the limit of {CELLS:,} cells")
