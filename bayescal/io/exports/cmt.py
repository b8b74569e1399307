"""Microsoft CMT's reviews workbook, with one sheet for each track."""

import re
from collections.abc import Hashable
from dataclasses import replace

import pandas as pd

from bayescal.core.errors import DataError
from bayescal.core.wording import listed, option, quoted
from bayescal.data.coding.rows import Rows
from bayescal.io.exports.form import id_column, pick_questions, read_form
from bayescal.io.formats.sources import Source
from bayescal.io.request import Request
from bayescal.io.table import Table, key

_QUESTION = re.compile(r"Q\d+ ?\((.*?)( ?[-–—] ?Value)? ?\)", re.IGNORECASE)


def recognises(source: Source) -> bool:
    """Tell whether this is CMT's export of reviews."""
    return any(table.has("Paper ID") and _questions(table) for table in source.sheets)


def _questions(table: Table) -> dict[Hashable, tuple[str, bool]]:
    """Give each question's wording, and whether the column holds its numeric weight."""
    found = {name: _QUESTION.fullmatch(" ".join(str(name).split())) for name in table.names}
    return {name: (m[1].strip(), bool(m[2])) for name, m in found.items() if m}


def read(source: Source, request: Request) -> Rows:
    """Read the tracks together, matching their questions by wording."""
    tracks = [table for table in source.tables() if table.has("Paper ID") and _questions(table)]
    if not tracks:
        raise DataError(
            "A CMT export needs the column 'Paper ID' and questions such as 'Q1 (Overall)'. "
            + source.tables()[0].found()
        )
    wordings = {key(text): text for t in tracks for text, _ in _questions(t).values()}
    weighted = {key(text) for t in tracks for text, value in _questions(t).values() if value}
    request = replace(request, value=_wording(request.value), expertise=_wording(request.expertise))
    frames = [_by_wording(track, wordings) for track in tracks]
    table = replace(tracks[0], frame=pd.concat(frames))
    questions: dict[Hashable, str] = {
        text: text for name, text in wordings.items() if name in weighted or not weighted
    }
    value, _ = pick_questions(table, request, questions)
    _check_tracks(tracks, [value in frame for frame in frames], value, request)
    return read_form(
        "a CMT",
        table,
        request,
        questions,
        item=id_column(table, request, "item", "Paper ID"),
        rater=id_column(table, request, "rater", "Reviewer Email"),
    )


def _wording(name: Hashable | None) -> Hashable | None:
    found = _QUESTION.fullmatch(" ".join(str(name).split()))
    return found[1].strip() if found else name


def _by_wording(track: Table, wordings: dict[str, str]) -> pd.DataFrame:
    """Name each question by its wording alone, keeping the weight where there is one."""
    questions = _questions(track)
    columns = {name: track.column(name).cells() for name in track.names if name not in questions}
    for name in sorted(questions, key=lambda name: questions[name][1]):
        columns[wordings[key(questions[name][0])]] = track.column(name).cells()
    sheet = f" of sheet {quoted(track.sheet)}" if track.sheet else ""
    return pd.DataFrame(columns, index=[f"{row}{sheet}" for row in track.frame.index], dtype=object)


def _check_tracks(tracks: list[Table], asks: list[bool], value: Hashable, request: Request) -> None:
    sheets = [track.sheet for track in tracks]
    if lacking := [
        t.sheet for t, asked in zip(tracks, asks, strict=True) if len(t.frame) and not asked
    ]:
        raise DataError(
            f"The tracks {listed(lacking)} do not ask {quoted(value)}, so the tracks cannot be "
            f"pooled. Name one of {listed(sheets)} with {option('sheet')}."
        )
    forms = {
        frozenset(key(text) for text, value in _questions(t).values() if value) for t in tracks
    }
    if len(tracks) > 1:
        differ = len(forms) > 1 or any("revision" in key(sheet) for sheet in sheets)
        (request.log.doubts if differ else request.log.notes).append(
            f"Pooled the tracks {listed(sheets)}{', whose forms may differ' if differ else ''}. "
            f"To read one alone, name it with {option('sheet')}."
        )
