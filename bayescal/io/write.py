"""Writing a table of results, in the format that the file's ending names."""

import io
import json
import re
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, TextIO

import numpy as np
import pandas as pd

from bayescal.core.errors import DataError, DataWarning, warn
from bayescal.core.files import PathLike, check_writable, replacing
from bayescal.core.wording import listed, quoted

STANDARD_OUTPUT = "-"

# What a spreadsheet would run as a formula on opening a CSV file. A signed number is harmless.
_FORMULA = re.compile(r"\s*(?![+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?\s*$|[-+]$)[=+\-@]")
_SHEET_ROWS, _SHEET_COLUMNS, _CELL_LENGTH = 2**20, 2**14, 2**15 - 1


def check_output(path: PathLike) -> None:
    """Refuse a path that `write_table` could not write, before any long work is done.

    Parameters
    ----------
    path : path
        Where a table is to go.

    Raises
    ------
    DataError
        If the ending is unknown, or the folder is absent or read-only.
    """
    if path == STANDARD_OUTPUT or path == Path(STANDARD_OUTPUT):
        return
    check_writable(path)
    if Path(path).suffix.lower() not in _WRITERS:
        raise DataError(f"Cannot write {path}: its name must end in one of {listed(_WRITERS)}.")


def write_table(frame: pd.DataFrame | pd.Series, path: PathLike) -> None:
    """Write a table whole or not at all.

    Text stays text in a spreadsheet: xlsx cells are typed, and in a CSV or TSV file a cell that
    would run as a formula, such as ``=1+1``, gets an apostrophe in front.

    Parameters
    ----------
    frame : DataFrame or Series
        Its index becomes the first column, unless it merely counts the rows.
    path : path
        Ends in ``.csv``, ``.tsv``, ``.xlsx``, ``.parquet``, ``.json`` or ``.jsonl``.
        ``"-"`` writes CSV to standard output.

    Raises
    ------
    DataError
        If the file cannot be written.
    """
    check_output(path)
    frame = _flat(pd.DataFrame(frame))
    if path == STANDARD_OUTPUT or path == Path(STANDARD_OUTPUT):
        _write_csv(frame, sys.stdout)
        return
    try:
        with replacing(path) as scratch:
            _WRITERS[scratch.suffix.lower()](frame, scratch)
    except OSError as error:
        raise DataError(f"Cannot write {path}: {error.strerror or error}.") from error


def csv_text(frame: pd.DataFrame) -> str:
    """Return what `write_table` would write to a CSV file."""
    _write_csv(_flat(frame), buffer := io.StringIO())
    return buffer.getvalue()


def _flat(frame: pd.DataFrame) -> pd.DataFrame:
    """Move the index into the columns, and give every column a text name of its own."""
    counts_rows = frame.index.name is None and isinstance(frame.index, pd.RangeIndex)
    frame = frame.set_axis(frame.columns.tolist(), axis=1)
    frame = frame.reset_index(drop=counts_rows, allow_duplicates=True)
    names: dict[str, None] = {}
    for name in map(str, frame.columns):
        while name in names:  # a class may be called "item"
            name += "_"
        names[name] = None
    return frame.set_axis(list(names), axis=1)


def _inert(cell: Any) -> Any:
    return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell


def _write_csv(frame: pd.DataFrame, target: Path | TextIO, separator: str = ",") -> None:
    texts = [name for name, cells in frame.items() if cells.dtype.kind not in "biufmM"]
    if guarded := [cell for name in texts for cell in frame[name] if _inert(cell) is not cell]:
        warn(
            f"In the CSV, an apostrophe keeps a spreadsheet from running {listed(guarded, 3)} as a "
            "formula. Write xlsx, Parquet or JSON to have such text unchanged.",
            DataWarning,
        )
    frame = frame.copy()
    for name in texts:
        frame[name] = np.fromiter(map(_inert, frame[name]), dtype=object)
    # With both characters in the line ending, a cell that holds either one is quoted.
    ending = "\r\n" if isinstance(target, Path) else "\n"
    frame.rename(columns=_inert).to_csv(target, sep=separator, index=False, lineterminator=ending)


def _plain_rows(frame: pd.DataFrame) -> list[list[Any]]:
    return frame.astype(object).where(frame.notna(), None).to_numpy().tolist()


def _write_xlsx(frame: pd.DataFrame, target: Path) -> None:
    from openpyxl import Workbook
    from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE, WriteOnlyCell

    if len(frame) >= _SHEET_ROWS or frame.shape[1] > _SHEET_COLUMNS:
        raise DataError(f"{target.name} would not fit in a sheet. Write CSV or Parquet.")
    rows = [[_sheet_value(value) for value in row] for row in (frame.columns, *_plain_rows(frame))]
    for text in (value for row in rows for value in row if isinstance(value, str)):
        if len(text) > _CELL_LENGTH or ILLEGAL_CHARACTERS_RE.search(text):
            raise DataError(f"An xlsx cell cannot hold {quoted(text)}. Write CSV or Parquet.")
    book = Workbook(write_only=True)
    sheet = book.create_sheet("results")
    sheet.freeze_panes = "A2"
    for row in rows:
        cells = [WriteOnlyCell(sheet, value) for value in row]
        for cell in cells:
            if isinstance(cell.value, str):
                cell.data_type = "s"
        sheet.append(cells)
    book.save(target)


def _sheet_value(value: Any) -> Any:
    """Leave what a sheet holds exactly, and make text of the rest, such as a 16-digit id."""
    value = value.item() if isinstance(value, np.generic) else value
    if isinstance(value, float):
        return value if np.isfinite(value) else str(value)
    exact = value is None or (isinstance(value, int) and abs(value) < 10**15)
    return value if exact else str(value)


def _write_parquet(frame: pd.DataFrame, target: Path) -> None:
    kinds = {name: pd.api.types.infer_dtype(cells) for name, cells in frame.items()}
    mixed = {name: "string" for name, kind in kinds.items() if kind in ("mixed", "mixed-integer")}
    frame.astype(mixed).to_parquet(target, index=False)


def _json_lines(frame: pd.DataFrame) -> list[str]:
    def plain(value: Any) -> Any:
        return value.item() if isinstance(value, np.generic) else str(value)

    rows = _plain_rows(frame.replace([np.inf, -np.inf], ["inf", "-inf"]))
    records = (dict(zip(frame.columns, row, strict=True)) for row in rows)
    return [json.dumps(record, ensure_ascii=False, default=plain) for record in records]


def _write_json(frame: pd.DataFrame, target: Path) -> None:
    target.write_text("[\n" + ",\n".join(_json_lines(frame)) + "\n]\n", encoding="utf-8")


def _write_json_lines(frame: pd.DataFrame, target: Path) -> None:
    target.write_text("".join(f"{line}\n" for line in _json_lines(frame)), encoding="utf-8")


_WRITERS: dict[str, Callable[[pd.DataFrame, Path], None]] = {
    ".csv": _write_csv,
    ".tsv": lambda frame, target: _write_csv(frame, target, "\t"),
    ".xlsx": _write_xlsx,
    ".parquet": _write_parquet,
    ".json": _write_json,
    ".jsonl": _write_json_lines,
}
