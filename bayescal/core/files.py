"""Writing a file so that it is never left half written."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from bayescal.core.errors import DataError

type PathLike = str | os.PathLike[str]

_TABLE_ENDINGS = (".csv", ".tsv", ".txt", ".xls", ".xlsx", ".parquet", ".json", ".jsonl", ".gz")


def check_writable(path: PathLike) -> Path:
    """Return the file that `path` names, links followed, or say why it cannot be written."""
    target = Path(path).expanduser().resolve()
    if target.is_dir():
        raise DataError(f"Cannot write {path}: it is a folder. Give a file name.")
    if target.exists() and not target.is_file():
        raise DataError(f"Cannot write {path}: it is not a regular file.")
    if not target.parent.is_dir():
        raise DataError(f"Cannot write {path}: the folder {target.parent} does not exist.")
    if not os.access(target.parent, os.W_OK):
        raise DataError(f"Cannot write {path}: the folder {target.parent} is read-only.")
    return target


def check_no_table(path: PathLike) -> None:
    """Refuse to put a page or a fit in the place of a table, which may well be the input."""
    if Path(path).suffix.lower() in _TABLE_ENDINGS and check_writable(path).exists():
        raise DataError(f"Cannot write {path}: that would replace a table. Give another name.")


@contextmanager
def replacing(path: PathLike) -> Iterator[Path]:
    """Yield a scratch path with the same name, which replaces `path` if the block succeeds."""
    target = check_writable(path)
    with tempfile.TemporaryDirectory(dir=target.parent, prefix=".bayescal-") as folder:
        scratch = Path(folder, Path(path).name)
        try:
            yield scratch
        except OSError as error:
            raise OSError(f"Cannot write {path}: {error.strerror or error}.") from error
        if target.exists():
            shutil.copymode(target, scratch)  # a confidential file stays confidential
        scratch.replace(target)
