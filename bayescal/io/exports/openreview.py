"""OpenReview's notes, from either version of its API."""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from bayescal.core.errors import DataError
from bayescal.core.wording import counted, listed, option
from bayescal.data.coding.column import Column, objects
from bayescal.data.coding.numbers import looks_numeric
from bayescal.data.coding.rows import Rows
from bayescal.io.exports.form import from_records, id_column, object_in, objects_in, read_form
from bayescal.io.formats.sources import Source, open_source
from bayescal.io.request import Request
from bayescal.io.table import Table, key

type Note = dict[str, Any]

_STOCK = ("rating", "overall_assessment", "recommendation", "overall_recommendation")
_INSTEAD = (
    "Export the review notes as JSON with the OpenReview client (get_all_notes with "
    "details='replies'), and the reviewers' anonymous groups (get_all_groups) for "
    f"{option('groups')}."
)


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
    rows = read_form(
        "an OpenReview",
        table,
        request,
        {name: str(name) for name in scored or fields},
        item=item,
        rater=_people(id_column(table, request, "rater", "signatures"), request),
        stock=_STOCK,
    )
    deleted = np.array([bool(review.get("ddate")) for review in reviews])
    return replace(rows, excluded={"review was deleted": deleted})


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
    ending = "/-/" + (request.invitation or "Official_Review").rpartition("/-/")[2]
    return next((name for name in _invitations(note) if name.endswith(ending)), None)


def _reviews(notes: list[Note], request: Request) -> list[Note]:
    if reviews := [note for note in notes if _is_review(note, request)]:
        request.log.drop("a note that is no review", len(notes) - len(reviews))
        return reviews
    kinds = sorted({name.rpartition("/")[2] for note in notes for name in _invitations(note)})
    raise DataError(
        f"No note is an {request.invitation or 'Official_Review'}; the kinds found are "
        f"{listed(kinds, 20) or 'none'}. Name the reviews' kind with {option('invitation')}, or "
        "export the submissions with details='replies'."
    )


def _flat(review: Note, submissions: dict[str, Any], request: Request) -> dict[str, Any]:
    content = object_in(review.get("content"), "A note's 'content'")
    fields = {n: v.get("value") if isinstance(v, dict) else v for n, v in content.items()}
    in_path = re.search(r"/[A-Za-z_]+(\d+)/-/[^/]*$", _is_review(review, request) or "")
    signature = review.get("signatures")
    signature = signature[0] if isinstance(signature, list) and signature else signature
    number = submissions.get(str(review.get("forum"))) or (in_path and in_path[1])
    forum = review.get("forum")
    return fields | {"number": number or forum, "forum": forum, "signatures": signature}


def _people(signatures: Column, request: Request) -> Column:
    """Replace each alias with the person behind it."""
    members: dict[str, str] = {}
    if request.groups is not None:
        groups = open_source(request.groups, Request(kind=request.kind)).records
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
