"""The exports of review systems: HotCRP, EasyChair, Microsoft CMT and OpenReview."""

import re
from collections import defaultdict
from collections.abc import Hashable, Iterator
from dataclasses import replace
from string import ascii_uppercase
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from bayescal.core.errors import DataError
from bayescal.core.wording import counted, listed, option, quoted
from bayescal.data.coding.column import Column, as_text, meaning, objects, without_point
from bayescal.data.coding.numbers import looks_numeric, to_number
from bayescal.data.coding.rows import Rows
from bayescal.io.exports.form import (
    first_filled,
    from_records,
    id_column,
    object_in,
    objects_in,
    pick_questions,
    read_form,
    short_answers,
)
from bayescal.io.formats import Source, open_source
from bayescal.io.layouts.names import surely_is
from bayescal.io.request import Request
from bayescal.io.table import Table, is_unnamed, key

_HOTCRP_STOCK = ("Overall merit", "OveMer")
_NOT_QUESTIONS = {
    *("paper", "pid", "title", "decision", "review", "reviewername", "email"),
    *("round", "submittedat", "vtag", "status"),
}
_UNFINISHED = {
    *("empty", "acknowledged", "accepted", "draft", "drafted", "delivered", "notstarted"),
    *("pendingapproval", "approved"),  # a subreviewer's work, which was never submitted itself
}
_NEEDED = ("submission #", "member #", "scores")
_HEADER = (
    "#,submission #,member #,member name,number,version,text,scores,total score,reviewer first "
    "name,reviewer last name,reviewer email,reviewer person #,date,time,attachment?"
)
_CRITERION = re.compile(r"(.+?):\s*([^:]*|[-+−]?\d.*)")
_QUESTION = re.compile(r"Q\d+ ?\((.*?)( ?[-–—] ?Value)? ?\)", re.IGNORECASE)
type Note = dict[str, Any]

_OPENREVIEW_STOCK = ("rating", "overall_assessment", "recommendation", "overall_recommendation")
_PAGE = 1000  # the most notes that one request returns
_SAVE = (
    "save [vars(note) for note in client.get_all_notes(..., details='replies')] as JSON, since "
    "to_json() drops the replies"
)
_INSTEAD = (
    f"For the review notes, {_SAVE}. Save the reviewers' anonymous groups (get_all_groups) too, "
    f"for {option('groups')}."
)
_LEFT = re.compile(r"/((Withdrawn|Desk_?Rejected)_\w+|Withdraw(al)?|Desk_Reject(ion)?)$")
_REVISED = re.compile("final|updated|revised|post|after")


def is_hotcrp(source: Source) -> bool:
    """Tell whether this is a HotCRP export."""
    return any(
        (table.has("paper", "title") and (table.has("reviewername", "email") or _stock(table)))
        or (table.has("paper", "title", "review") and _has_review_ids(table))
        or table.has("pid", "review", "vtag")
        for table in source.sheets
    )


def _stock(table: Table) -> bool:
    return any(map(table.has, _HOTCRP_STOCK)) and not any(
        surely_is("rater", n) for n in table.names
    )


def _has_review_ids(table: Table) -> bool:
    ids = table.column("review").values
    return len(ids) > 0 and all(re.fullmatch(r"\d+[A-Z]+", str(review)) for review in ids)


def read_hotcrp(source: Source, request: Request) -> Rows:
    """Read one rating from each review."""
    table = source.table(request)
    if table.has("field", "data"):
        table = _one_row_per_review(table)
    names = [n for n in table.names if key(n) not in _NOT_QUESTIONS and not is_unnamed(n)]
    rows = read_form(
        "a HotCRP",
        table,
        request,
        short_answers(table, names),
        "pid" if table.has("pid") else "paper",
        _hotcrp_raters(table, request),
        _HOTCRP_STOCK,
    )
    unfinished = table.column("status").holds(lambda status: key(status) in _UNFINISHED)
    return replace(
        rows,
        value=_letters_backwards(rows.value, request),
        expertise=rows.expertise and _letters_backwards(rows.expertise, request),
        excluded={"review not submitted": unfinished},
    )


def _one_row_per_review(table: Table) -> Table:
    """Spread the narrow form, which has one row for each field of a review."""
    table.require(["pid", "review"], "HotCRP's narrow export")
    review, field, data = (table.column(name) for name in ("review", "field", "data"))
    pair = table.column("pid").codes * (len(review.values) + 1) + review.codes
    _, first, group = np.unique(pair, return_index=True, return_inverse=True)
    answers = np.full((len(field.values) + 1, len(first)), None)
    answers[field.codes, group] = data.cells()
    about = [name for name in table.names if key(name) in _NOT_QUESTIONS]
    spread = replace(table, frame=table.frame.iloc[first][about])
    return spread.with_columns(dict(zip(map(str, field.values), answers, strict=False)))


def _hotcrp_raters(table: Table, request: Request) -> Column:
    if request.rater is not None and key(request.rater) != "email":
        return id_column(table, request, "rater", "email")
    email, review = table.column("email"), table.column("review")
    if email.blank.all() and review.blank.all():
        raise DataError(
            "This HotCRP export does not say who wrote each review. Download it as a chair, so "
            f"that it has an 'email' column, or name another with {option('rater')}."
        )
    if hidden := int((email.blank & ~review.blank).sum()):
        request.log.doubts.append(
            f"No email is given for {counted(hidden, 'review')}, so each is credited to a one-off "
            "rater named by its review id, whose bias cannot be estimated."
        )
    return first_filled(email, review)


def _letters_backwards(column: Column, request: Request) -> Column:
    """Order a letter scale as HotCRP does: A is the best of A to D, and X of X to Z."""
    missing = set(map(meaning, request.missing))
    letters = {str(value).upper() for value in column.values if meaning(value) not in missing}
    if not letters or not letters <= set(ascii_uppercase):
        return column
    best, worst = min(letters), max(letters)
    if best >= "X":
        best, worst = "X", "Z"
    elif worst <= "J":
        best, worst = "A", max(worst, "D")
    else:
        return column  # symbols of the chair's own, such as Y and N
    span = ascii_uppercase[ascii_uppercase.index(best) : ascii_uppercase.index(worst) + 1]
    return replace(column, order=list(reversed(span)))


def is_easychair(source: Source) -> bool:
    """Tell whether this is EasyChair's table of reviews, with its header or without."""
    return any(table.has(*_NEEDED) or _headerless(table) for table in source.sheets)


def _headerless(table: Table) -> bool:
    names = list(map(str, table.names))
    numbered = len(names) >= 8 and all(name.isdigit() for name in names[:3])
    return numbered and bool(re.search(r": -?\d", names[7]))


def read_easychair(source: Source, request: Request) -> Rows:
    """Read one rating from the ``scores`` cell of each review."""
    table = next((t for t in source.sheets if t.has(*_NEEDED)), None) or source.table(request)
    if _headerless(table):
        raise DataError(
            f"This EasyChair file has no header. Add this first line, leaving out 'total score' "
            f"if the file has no such column: {_HEADER}"
        )
    table.require(_NEEDED, "An EasyChair export")
    versions = np.array([*map(to_number, (version := table.column("version")).values), 0])
    table = replace(
        table, frame=table.frame.iloc[np.argsort(versions[version.codes], kind="stable")]
    )
    criteria = _criteria(table.column("scores"))
    rows = read_form(
        "an EasyChair",
        table.with_columns(criteria),
        request,
        {name: name for name in criteria},
        "submission #",
        _easychair_raters(table, request),
        ("Overall evaluation",),
    )
    return replace(rows, duplicates="last")


def _criteria(scores: Column) -> dict[str, object]:
    """Split cells of ``Name: number`` lines into one column for each name."""
    answers = {}
    for cell in scores.values:
        lines = [
            _CRITERION.fullmatch(line.strip()) for line in str(cell).splitlines() if line.strip()
        ]
        if not all(lines):
            raise DataError(
                f"Expected lines like 'Overall evaluation: 2' in {scores.where(cell)}, not "
                f"{quoted(cell)}."
            )
        answers[cell] = {key(line[1]): (line[1], line[2]) for line in lines if line}
    names = {name: text for found in answers.values() for name, (text, _) in found.items()}
    cells = [answers.get(cell, {}) for cell in scores.cells()]
    return {
        text: objects(cell[name][1] if name in cell else None for cell in cells)
        for name, text in names.items()
    }


def _easychair_raters(table: Table, request: Request) -> Column:
    """Credit the subreviewer where there is one, or the member if ``rater="member"``."""

    def numbered(name: str, prefix: str) -> Column:
        return table.column(name).map(lambda number: prefix + as_text(without_point(number)))

    members = numbered("member #", "member:")
    if request.rater is None:
        name = "reviewer person #" if table.has("reviewer person #") else "subreviewer person #"
        return first_filled(numbered(name, "person:"), members)
    if key(request.rater) in ("member", "member#"):
        return members
    return id_column(table, request, "rater", "member #")


def is_cmt(source: Source) -> bool:
    """Tell whether this is CMT's export of reviews."""
    return any(table.has("Paper ID") and _questions(table) for table in source.sheets)


def _questions(table: Table) -> dict[Hashable, tuple[str, bool]]:
    """Give each question's wording, and whether the column holds its numeric weight."""
    found = {name: _QUESTION.fullmatch(" ".join(str(name).split())) for name in table.names}
    return {name: (m[1].strip(), bool(m[2])) for name, m in found.items() if m}


def read_cmt(source: Source, request: Request) -> Rows:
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
    return read_form("a CMT", table, request, questions, "Paper ID", "Reviewer Email")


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


def is_openreview(source: Source) -> bool:
    """Tell whether these are OpenReview's notes, or its console's summary of them."""
    return any(map(_is_console, source.sheets)) or any(
        ("invitation" in note or "invitations" in note) and "content" in note
        for note in source.records[:100]
    )


def _is_console(table: Table) -> bool:
    counts = any(key(name).startswith("numsubmitted") for name in table.names)
    return table.has("forum") and counts


def read_openreview(source: Source, request: Request) -> Rows:
    """Read one rating from each official review."""
    if any(map(_is_console, source.sheets)):
        raise DataError(
            "This is the OpenReview PC console's file, which has only a summary of each paper "
            f"and no individual scores. {_INSTEAD}"
        )
    if not source.records:
        raise DataError(f"OpenReview's tables do not say who wrote each review. {_INSTEAD}")
    if len(source.records) == _PAGE and not source.stated:
        request.log.doubts.append(
            f"There are exactly {_PAGE:,} notes, as on a first page. Fetch with get_all_notes."
        )
    notes = list(_notes(source.records))
    reviews = _reviews(notes, request)
    submissions = {
        str(note.get("id")): note.get("number")
        for note in notes
        if note.get("forum", note.get("id")) == note.get("id") and not _is_review(note, request)
    }
    records = [_flat(review, submissions, request) for review in reviews]
    table = from_records(records, "note", [review.get("id") for review in reviews])
    fields = [name for name in table.names if name not in ("number", "forum", "signatures")]
    scored = [name for name in fields if any(map(looks_numeric, table.column(name).values))]
    item = id_column(table, request, "item", "number")
    if request.item is None:
        numbers = {str(number) for number in submissions.values() if number is not None}
        item = replace(item, values=np.append(item.values, objects(numbers - set(item.values))))
    questions = {name: str(name) for name in scored or fields}
    rows = read_form(
        "an OpenReview",
        table,
        request,
        questions,
        item,
        _people(id_column(table, request, "rater", "signatures"), request),
        _OPENREVIEW_STOCK,
    )
    deleted = np.array([bool(review.get("ddate")) for review in reviews])
    if request.value is None:
        _doubt_revised(
            pick_questions(table, request, questions, _OPENREVIEW_STOCK)[0], scored, request
        )
    withdrawn = _withdrawn(table, notes, request)
    excluded = {"review was deleted": deleted, "paper was withdrawn or desk-rejected": withdrawn}
    return replace(rows, excluded=excluded)


def _doubt_revised(value: Hashable, scored: list[Hashable], request: Request) -> None:
    later = [name for name in scored if name != value and _REVISED.search(key(name))]
    if later := [name for name in later if "confidence" not in key(name)]:
        request.log.doubts.append(
            f"Read {quoted(value)}, but the reviews also have {listed(later)}, which may replace "
            f"it. Name the one to use with {option(request.kind)}."
        )


def _withdrawn(table: Table, notes: list[Note], request: Request) -> NDArray[np.bool_]:
    """Mark the reviews of the papers that can no longer be accepted."""
    signs: dict[str, list[str]] = defaultdict(list)
    for note in notes:
        if not note.get("ddate"):
            signs[str(note.get("forum") or note.get("id"))] += _invitations(note)
    for note in notes:  # a submission's venue is up to date, where a withdrawal may be reversed
        if venue := _content(note).get("venueid"):
            signs[str(note.get("id"))] = [str(venue), str(note.get("invitation"))]
    gone = table.column("forum").holds(
        lambda forum: (
            any(map(_LEFT.search, signs[forum]))
            and not any(sign.endswith("Reversion") for sign in signs[forum])
        )
    )
    if gone.any():
        papers = listed(dict.fromkeys(table.column("number").cells()[gone]))
        if request.keep_rejected:
            request.log.notes.append(f"Kept the withdrawn or desk-rejected papers {papers}.")
        else:
            request.log.doubts.append(
                f"Left out the withdrawn or desk-rejected papers {papers}, so that they cannot be "
                f"selected. To keep them, set {option('keep_rejected')}."
            )
    return gone & (not request.keep_rejected)


def _notes(records: list[Note]) -> Iterator[Note]:
    """Yield each note and reply once."""
    seen = set()
    for record in records:
        details = object_in(record.get("details"), "A note's 'details'")
        replies = details.get("replies") or details.get("directReplies")
        for note in record, *objects_in(replies, "A note's 'replies'"):
            if note.get("id") is None or str(note["id"]) not in seen:
                seen.add(str(note.get("id")))
                yield note


def _invitations(note: Note) -> list[str]:
    given = note.get("invitations") or note.get("invitation") or []
    return [str(name) for name in (given if isinstance(given, list) else [given])]


def _is_review(note: Note, request: Request) -> str | None:
    """Return the note's review invitation, if it has one."""
    kind = re.escape((request.invitation or "Official_Review").rpartition("/-/")[2])
    ending = rf"/-/([A-Za-z]+\d+/)?{kind}$"  # until 2019 the paper came after the dash
    return next((name for name in _invitations(note) if re.search(ending, name)), None)


def _reviews(notes: list[Note], request: Request) -> list[Note]:
    if reviews := [note for note in notes if _is_review(note, request)]:
        request.log.drop("a note that is no review", len(notes) - len(reviews))
        return reviews
    kinds = sorted({name.rpartition("/")[2] for note in notes for name in _invitations(note)})
    raise DataError(
        f"No note is an {request.invitation or 'Official_Review'}; the kinds found are "
        f"{listed(kinds, 20) or 'none'}. Name the reviews' kind with {option('invitation')}, or "
        f"{_SAVE}."
    )


def _content(note: Note) -> dict[str, Any]:
    content = object_in(note.get("content"), "A note's 'content'")
    return {n: v.get("value") if isinstance(v, dict) else v for n, v in content.items()}


def _flat(review: Note, submissions: dict[str, Any], request: Request) -> dict[str, Any]:
    invitation = _is_review(review, request) or ""
    in_path = re.search(r"/-/[A-Za-z]+(\d+)/", invitation) or re.search(
        r"/[A-Za-z_]+(\d+)/-/[^/]*$", invitation
    )
    signature = review.get("signatures")
    signature = signature[0] if isinstance(signature, list) and signature else signature
    number = submissions.get(str(review.get("forum"))) or (in_path and in_path[1])
    forum = review.get("forum")
    return _content(review) | {"number": number or forum, "forum": forum, "signatures": signature}


def _people(signatures: Column, request: Request) -> Column:
    """Replace each alias with the person behind it."""
    members: dict[str, str] = {}
    if request.groups is not None:
        groups = open_source(request.groups, Request(kind=request.kind, log=request.log)).records
        if not any("members" in group for group in groups):
            raise DataError(f"{option('groups')} must be JSON groups, each with an id and members.")
        for group in groups:
            if isinstance(people := group.get("members"), list) and people:
                members[str(group.get("id"))] = str(people[0])
    aliases = [name for name in signatures.values if "/" in name and name not in members]
    if aliases and request.groups is None:
        request.log.doubts.append(
            "Each signature is an alias for one paper, so no rater spans two items and rater "
            f"bias cannot be estimated. Give the reviewers' groups in {option('groups')}."
        )
    elif aliases:
        request.log.doubts.append(
            f"The groups name no one for {counted(len(aliases), 'signature')}, so each stays a "
            f"one-off rater whose bias cannot be estimated: {listed(aliases, 3)}."
        )
    return signatures.map(lambda signature: members.get(signature, signature))
