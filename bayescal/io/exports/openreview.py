"""OpenReview's notes, from either version of its API."""

import re
from collections import defaultdict
from collections.abc import Hashable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bayescal.core.errors import DataError
from bayescal.core.wording import counted, listed, option, quoted
from bayescal.data.coding.column import Column, objects
from bayescal.data.coding.numbers import looks_numeric
from bayescal.data.coding.rows import Rows
from bayescal.io.exports.form import (
    from_records,
    id_column,
    object_in,
    objects_in,
    pick_questions,
    read_form,
)
from bayescal.io.formats.sources import Source, open_source
from bayescal.io.request import Request
from bayescal.io.table import Table, key

type Note = dict[str, Any]

_STOCK = ("rating", "overall_assessment", "recommendation", "overall_recommendation")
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


def recognises(source: Source) -> bool:
    """Tell whether these are OpenReview's notes, or its console's summary of them."""
    return any(map(_is_console, source.sheets)) or any(
        ("invitation" in note or "invitations" in note) and "content" in note
        for note in source.records[:100]
    )


def _is_console(table: Table) -> bool:
    counts = any(key(name).startswith("numsubmitted") for name in table.names)
    return table.has("forum") and counts


def read(source: Source, request: Request) -> Rows:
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
        item=item,
        rater=_people(id_column(table, request, "rater", "signatures"), request),
        stock=_STOCK,
    )
    deleted = np.array([bool(review.get("ddate")) for review in reviews])
    if request.value is None:
        _doubt_revised(pick_questions(table, request, questions, _STOCK)[0], scored, request)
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
